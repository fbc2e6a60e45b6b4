"""Hugging Face's warpers as a second oracle. They get float64, so their rounding plays no part."""

import functools
import random

import pytest
import torch

from ascend_ragged import LogitsFilter

from . import cases
from .language_model import require_distilgpt2, require_transformers
from .verify import Batch

pytestmark = pytest.mark.one_core_count

SETTINGS = [
    {"top_p": 0.9},
    {"top_k": 50},
    {"temperature": 1.4, "min_p": 0.02},
    {"temperature": 0.7, "top_k": 300, "top_p": 0.95, "min_p": 0.001},
]
LEAST = [
    {"top_p": 0.05, "min_tokens_to_keep": 4},
    {"top_k": 2, "min_p": 0.9, "min_tokens_to_keep": 3},
]


def warped(logits, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0, **least):
    transformers = require_transformers()
    scores = logits.double()
    for warper in (
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(top_k or logits.shape[1], **least),
        transformers.TopPLogitsWarper(top_p, **least),
        transformers.MinPLogitsWarper(min_p, **least),
    ):
        scores = warper(None, scores)
    return scores


def random_logits():
    return cases.normal(6, 3000).float()


@functools.cache
def real_logits():
    model, tokenizer = require_distilgpt2()
    with torch.no_grad():
        return model(**tokenizer("The United States of", return_tensors="pt")).logits[0, 1:]


@pytest.mark.parametrize("settings", SETTINGS + LEAST, ids=lambda settings: "-".join(settings))
@pytest.mark.parametrize("source", [random_logits, real_logits])
def test_kept_sets(source, settings, backend):
    batch = Batch(source(), **settings)
    expected = warped(batch.logits, **settings)
    ours = batch.verify(backend)
    for row, kept, theirs in zip(batch.rows, ours, expected, strict=True):
        assert row.fewest <= theirs.isfinite().sum() <= row.most
        if row.fewest == row.most:
            # As values, since Hugging Face leaves the choice among equal logits to its sort.
            kept = kept.double() / settings.get("temperature", 1.0)
            assert torch.equal(kept.sort().values, theirs.sort().values)


@pytest.mark.backends("cpu", "portable")
def test_the_processor_scales_as_the_warpers_do(backend):
    logits, settings = random_logits(), SETTINGS[-1]
    torch.testing.assert_close(
        LogitsFilter(**settings)(None, logits), warped(logits, **settings).float()
    )


@pytest.mark.backends("cpu", "portable")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_processor_with_a_temperature_for_each_row(dtype, backend):
    logits, temperatures = torch.randn(3, 200).to(dtype), [0.0, 0.7, 1.0]
    scores = LogitsFilter(temperature=torch.tensor(temperatures), top_p=0.9)(None, logits)
    assert scores.dtype == dtype
    assert scores[0].isfinite().nonzero().item() == logits[0].argmax()
    for row, temperature in enumerate(temperatures):
        alone = LogitsFilter(temperature=temperature, top_p=0.9)(None, logits[row, None])
        assert torch.equal(scores[row, None], alone)


@pytest.mark.parametrize("vocabulary", [3, 300, 9000])
def test_the_processor_equals_the_warpers_over_its_options(vocabulary, backend):
    dice = random.Random(vocabulary)
    for _ in range(12):
        logits = cases.normal(3, vocabulary).round().bfloat16()  # Many ties.
        settings = {
            "top_k": dice.choice([1, 2, 50, 5000]),
            "top_p": dice.choice([1.0, 0.31, 0.87]),
            "min_p": dice.choice([0.0, 0.1]),
            "min_tokens_to_keep": dice.choice([1, 1, 2, 9]),
        }
        ours = backend.run(lambda x, s=settings: LogitsFilter(**s)(None, x), logits).double()
        expected = warped(logits, **settings)
        if settings["top_p"] == 1 and settings["min_p"] == 0:
            assert torch.equal(ours, expected), settings
        assert torch.equal(ours.sort().values, expected.sort().values), settings


def test_the_processor_leaves_equal_logits_alone(backend):
    """A host tries its processors on such a row, to learn which tokens they forbid."""
    for width in (100, 9000):
        scores = backend.run(lambda x: LogitsFilter(top_k=50)(None, x), torch.ones(1, width))
        assert scores.isfinite().all()


@pytest.mark.parametrize("temperature", [1e-4, torch.tensor([1e-4] * 3)], ids=["number", "tensor"])
def test_the_processor_does_not_overflow(temperature):
    logits = torch.tensor([[10, 9], [-10, -9], [1, 1]]).half()
    scores = LogitsFilter(temperature=temperature)(None, logits)
    assert scores.softmax(1).tolist() == [[1, 0], [0, 1], [0.5, 0.5]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("temperature", [0.7, 1.3, [0.7]], ids=str)
def test_the_processor_keeps_the_softmax_of_half_logits(temperature, dtype, backend):
    logits = torch.tensor([[100, 99.5, 99, -torch.inf]], dtype=dtype)
    scores = backend.run(lambda x: LogitsFilter(temperature=temperature)(None, x), logits)
    expected = (logits.double() / torch.tensor(temperature)).softmax(1)
    assert scores.dtype == dtype
    torch.testing.assert_close(
        scores.double().softmax(1), expected, rtol=torch.finfo(dtype).eps, atol=0
    )


def test_the_processor_names_itself_when_generate_repeats_the_rows():
    transformers = require_transformers()
    config = transformers.GPT2Config(
        vocab_size=8, n_embd=8, n_layer=1, n_head=1, eos_token_id=0, bos_token_id=1
    )
    model, top_p = transformers.GPT2LMHeadModel(config).eval(), torch.tensor([0.5, 0.9])

    def generate(top_p):
        options = {"do_sample": True, "num_return_sequences": 2, "max_new_tokens": 1}
        processors = [LogitsFilter(top_p=top_p)]
        return model.generate(torch.tensor([[1], [2]]), logits_processor=processors, **options)

    with pytest.raises(ValueError, match=r"^LogitsFilter: top_p has 2 .* 4.*repeat_interleave"):
        generate(top_p)
    assert generate(top_p.repeat_interleave(2)).shape == (4, 2)


def test_beams_stay_apart():
    transformers = require_transformers()
    config = transformers.GPT2Config(
        vocab_size=8, n_embd=8, n_layer=1, n_head=1, eos_token_id=0, bos_token_id=1
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    shares = torch.tensor([0.95, 0.03, *[0.02 / 6] * 6])
    model.lm_head.register_forward_hook(lambda _, __, out: shares.log().expand_as(out))
    options = {"do_sample": True, "num_beams": 2, "num_return_sequences": 2, "top_k": 0}

    def beams(**more):
        torch.manual_seed(0)
        return model.generate(torch.tensor([[1]]), max_new_tokens=3, **options, **more).tolist()

    ours = beams(logits_processor=[LogitsFilter(top_p=0.9, min_tokens_to_keep=2)])
    assert ours[0] != ours[1]
    assert ours == beams(top_p=0.9)
