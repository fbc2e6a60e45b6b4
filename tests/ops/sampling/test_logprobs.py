"""What `sample_with_logprobs` adds to `sample`. The case table holds its values to float64."""

from math import inf, log

import pytest
import torch

from ascend_ragged import sample_with_logprobs
from support.compiling import compiled
from support.errors import assert_raises_exactly
from support.model import only_our_kernels

from .language_model import require_distilgpt2, require_transformers
from .verify import Batch, run

pytestmark = pytest.mark.one_core_count


def test_a_worked_example(backend):
    logits = torch.tensor([[1.0, 3.0, 1.0, 3.0, 0.0], [1, torch.nan, 1, 1, 1]]).log()
    results = run(backend, sample_with_logprobs, logits, top_n=7, top_k=3, uniform=torch.zeros(2))
    assert [results[0].tolist(), results[2].tolist()] == [
        [0, -1],
        [[1, 3, 0, -1, -1, -1, -1], [-1] * 7],
    ]
    expected = torch.tensor(
        [log(1 / 7), log(3 / 7), log(3 / 7), log(1 / 7), -inf, -inf, -inf, -inf]
    )
    torch.testing.assert_close(torch.cat([results[1][:1], results[3][0]]), expected)


def test_the_most_tokens_and_no_rows(backend):
    Batch(torch.randn(2, 9000).bfloat16(), top_p=0.9).verify_logprobs(backend, 256, False)
    Batch(torch.randn(0, 9)).verify_logprobs(backend, 3, True)


@pytest.mark.parametrize("top_n", [-1, 257])
def test_top_n_out_of_range(top_n, backend):
    logits = backend.put(torch.zeros(1, 300))
    message = f"sample_with_logprobs: top_n is {top_n}, expected a value in [0, 256]"
    assert_raises_exactly(ValueError, message, lambda: sample_with_logprobs(logits, top_n=top_n))


@pytest.mark.backends("model")
def test_runs_our_kernels_alone(backend):
    logits, seeds = backend.put(torch.randn(3, 9000)), backend.put(torch.arange(3))
    with only_our_kernels() as record:
        sample_with_logprobs(logits, top_n=5, raw=True, top_p=0.9, seeds=seeds, offsets=seeds)
    assert not any("sort" in launch.name for launch in record.kernels)


@pytest.mark.parametrize("raw", [False, True])
def test_derivatives_are_those_of_a_log_softmax(raw, backend):
    logits, temperature = torch.randn(3, 9), torch.tensor([0.5, 1.0, 2.0])
    logits[0, 4] = -inf

    def derivatives(logprobs_of, put):
        leaves = [put(t).requires_grad_() for t in (logits, temperature)]
        first = torch.autograd.grad(
            logprobs_of(*leaves).sin().sum(), leaves, create_graph=True, materialize_grads=True
        )
        second = torch.autograd.grad(first[0].square().sum(), leaves, materialize_grads=True)
        return [t.cpu().float() for t in (*first, *second)]

    def ours(x, t):
        results = sample_with_logprobs(x, top_n=2, raw=raw, temperature=t, top_k=4, uniform=0.5)
        chosen.append(torch.cat([results[0][:, None], results[2]], 1).cpu())
        return torch.cat([results[1][:, None], results[3]], 1)

    def plain(x, t):
        dropped = x < x.topk(4).values[:, -1:]
        scaled = x if raw else (x.masked_fill(dropped, 0) / t[:, None]).masked_fill(dropped, -inf)
        return scaled.log_softmax(1).gather(1, chosen[0])

    chosen = []
    actual = derivatives(ours, backend.put)
    torch.testing.assert_close(
        actual, derivatives(plain, torch.Tensor.double), rtol=1e-4, atol=1e-4
    )


@pytest.mark.backends("cpu")
def test_compiles_once_for_any_batch(backend, fresh_compiler):
    def step(logits, seeds):
        return sample_with_logprobs(logits, top_n=3, top_k=seeds, seeds=seeds, offsets=seeds)

    function, counter = compiled(step)
    compilations = set()
    for rows in (4, 7):
        arguments = torch.randn(rows, 50), torch.arange(rows)
        torch.testing.assert_close(function(*arguments), step(*arguments), rtol=0, atol=0)
        compilations.add(counter.frame_count)
    assert len(compilations) == 1


@pytest.mark.parametrize("least", [1, 6])
def test_real_logits_against_hugging_faces_warpers(least, backend):
    transformers, (model, tokenizer) = require_transformers(), require_distilgpt2()
    with torch.no_grad():
        logits = model(
            **tokenizer("The United States of America is a", return_tensors="pt")
        ).logits[0]
    scores = logits.double()
    for warper in (
        transformers.TemperatureLogitsWarper(0.75),
        transformers.TopKLogitsWarper(40, min_tokens_to_keep=least),
        transformers.TopPLogitsWarper(0.8, min_tokens_to_keep=least),
        transformers.MinPLogitsWarper(0.05, min_tokens_to_keep=least),
    ):
        scores = warper(None, scores)
    settings = {
        "temperature": 0.75,
        "top_k": 40,
        "top_p": 0.8,
        "min_p": 0.05,
        "min_tokens_to_keep": least,
    }
    for raw, expected in ((False, scores.log_softmax(1)), (True, logits.double().log_softmax(1))):
        tokens, logprobs, top_tokens, top = run(
            backend, sample_with_logprobs, logits, top_n=8, raw=raw, **settings
        )
        best = expected.topk(8)
        assert torch.equal(top_tokens, best.indices.masked_fill(best.values.isinf(), -1))
        found = [logprobs.double(), top.double()]
        torch.testing.assert_close(
            found, [expected.gather(1, tokens[:, None])[:, 0], best.values], rtol=2e-5, atol=2e-5
        )
