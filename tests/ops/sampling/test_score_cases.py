"""`token_logprobs` and its gradient against float64, from one table."""

from math import inf, nan

import pytest
import torch

from ascend_ragged import token_logprobs
from support.accuracy import FLOAT_TYPES, assert_accurate

from . import score_oracle as oracle


def noise(*shape):
    return 3 * torch.randn(shape)


def tokens_for(logits):
    return torch.randint(logits.shape[-1], logits.shape[:-1])


def plain(*shape, temperature=1.0):
    logits = noise(*shape)
    return logits, tokens_for(logits), temperature


def tokens_at_the_ends_of_slices():
    tokens = torch.tensor([0, 4095, 4096, 8191, 8192, 16_383], dtype=torch.int32)
    return noise(6, 16_384), tokens, 0.7


def one_peak_over_a_flat_million():
    logits = torch.full((1, 1_000_003), 0.3)
    logits[0, 5] = 14
    return logits, torch.tensor([5]), 1.0


def far_from_zero():
    logits = noise(4, 9000) + torch.tensor([[3e4], [-3e4], [100], [-100]])
    return logits, tokens_for(logits), 1.3


def masked():
    logits = noise(4, 20_000)
    logits[0, :17_000] = logits[1, 1:] = logits[2, ::2] = logits[3, 7] = -inf
    return logits, torch.tensor([19_999, 0, 1, 7]), 0.9


def spoiled_and_ignored():
    logits = noise(8, 9000)
    logits[0::4, 8999], logits[1::4, 3], logits[2::4] = nan, inf, -inf
    return logits, torch.tensor([5, 5, 5, 5, -100, -100, -100, -100]), 1.0


def nan_among_masked_logits():
    logits = noise(2, 20_000)
    logits[0, :12_000] = -inf
    logits[0, 9] = nan
    return logits, torch.tensor([19_999, 3]), 1.0


def extreme_temperatures():
    logits = noise(4, 9000)
    return logits, logits.argmax(1), torch.tensor([1e-3, 0.05, 1e4, 3e38])


CASES = {
    "one row": lambda: plain(77),
    "one token": lambda: plain(5, 1),
    "no rows": lambda: plain(3, 0, 9),
    "many short rows": lambda: plain(3, 40, 17, temperature=0.5 + torch.rand(3, 40)),
    "a temperature a sequence": lambda: plain(2, 3, 513, temperature=torch.tensor([[0.5], [2]])),
    "a real vocabulary": lambda: plain(2, 151_936, temperature=torch.tensor(0.6)),
    **{
        case.__name__.replace("_", " "): case
        for case in (
            tokens_at_the_ends_of_slices,
            one_peak_over_a_flat_million,
            far_from_zero,
            masked,
            spoiled_and_ignored,
            nan_among_masked_logits,
            extreme_temperatures,
        )
    },
}


def verify(backend, logits, tokens, temperature, with_entropy):
    leaf = backend.put(logits).requires_grad_()
    results = token_logprobs(
        leaf, backend.put(tokens), temperature=backend.put(temperature), return_entropy=with_entropy
    )
    results = results if with_entropy else (results,)
    for actual, expected in zip(results, oracle.scores(logits, tokens, temperature), strict=False):
        assert_accurate(actual, expected, torch.float32)

    grads = [torch.randn(tokens.shape).masked_fill(tokens == -100, nan) for _ in results]
    (actual,) = torch.autograd.grad(results, leaf, list(map(backend.put, grads)))
    listed = tokens[..., None], temperature, grads[0][..., None], *grads[1:]
    assert_accurate(actual, oracle.gradient(logits, *listed), logits.dtype)


@pytest.mark.every_simd_level
@pytest.mark.one_core_count
@pytest.mark.parametrize("dtype", FLOAT_TYPES, ids=lambda dtype: str(dtype).removeprefix("torch."))
@pytest.mark.parametrize("case", CASES)
def test_case(case, dtype, backend):
    if not backend.supports(dtype):
        pytest.skip("an NPU has no float64")
    logits, tokens, temperature = CASES[case]()
    for with_entropy in (False, True):
        verify(backend, logits.to(dtype), tokens, temperature, with_entropy)


@pytest.mark.one_core_count
def test_logits_whose_difference_overflows(backend):
    logits = torch.tensor([[3e38, -3e38, 0]]).repeat(3, 1)
    verify(backend, logits, torch.tensor([1, 1, 0]), torch.tensor([3e38, 4, 1]), True)


@pytest.mark.parametrize("shape", [(13, 700), (3, 70_001)], ids=str)
def test_any_number_of_cores(shape, backend):
    verify(backend, *plain(*shape, temperature=0.8), True)
