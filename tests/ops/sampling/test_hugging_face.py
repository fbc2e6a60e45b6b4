"""Hugging Face's warpers as a second oracle. They get float64, so their rounding plays no part."""

import functools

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


def warped(logits, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    transformers = require_transformers()
    scores = logits.double()
    for warper in (
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(top_k or logits.shape[1]),
        transformers.TopPLogitsWarper(top_p),
        transformers.MinPLogitsWarper(min_p),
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


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings))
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
