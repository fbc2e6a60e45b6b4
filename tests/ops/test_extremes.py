"""Values at the ends of float32, where a step could overflow or vanish."""

import math

import pytest
import torch
from torch.testing import assert_close

import ascend_ragged as ragged

pytestmark = [pytest.mark.one_core_count, pytest.mark.every_simd_level]


def assert_near(actual, expected):
    assert_close(actual, torch.as_tensor(expected).expand_as(actual), rtol=2e-5, atol=0)


@pytest.mark.parametrize("width", [1, 3, 8, 40, 200])
@pytest.mark.parametrize("route", ["sorted", "unsorted", "hub", "ptr"])
def test_a_group_gradient_whose_difference_overflows(route, width, backend):
    pairs = 5000
    y, g = (torch.tensor(pair).repeat(pairs)[:, None] for pair in ([0.9, 0.1], [3e38, -3e38]))
    index, share = torch.arange(2 * pairs) // 2, 1
    if route == "unsorted":
        index = index * 7 % pairs
    if route == "hub":
        index, share = index * 0, 1 / pairs
    y, g = (y * share).repeat(1, width), g.repeat(1, width)
    if route == "ptr":
        result = backend.run(ragged.segment_softmax_grad, 2 * torch.arange(pairs + 1), y, g)
    else:
        result = backend.run(ragged.graph_softmax_grad, index, y, g)
    expected = torch.tensor([5.4e37, -5.4e37]).repeat(pairs)[:, None] * share
    assert_close(result, expected.expand_as(result), rtol=2e-4, atol=0)  # A tenth of the terms.


def rows_starting_with(pair, length, rest=0.0):
    return torch.tensor([*pair, *[rest] * (length - 2)]).repeat(length)


LENGTHS = pytest.mark.parametrize(("length", "count"), [(2, 1), (2, 500), (40, 1), (700, 1)])


@LENGTHS
@pytest.mark.parametrize(
    ("y", "g", "scale", "expected"),
    [([0.9, 0.1], [3e38, -3e38], 1.0, 5.4e37), ([1e-20, 1], [1e-30, 0], 1e30, 1e-20)],
)
def test_a_packed_gradient(y, g, scale, expected, length, count, backend):
    y, g = (rows_starting_with(pair, length).repeat(count) for pair in (y, g))
    result = backend.run(ragged.fast_softmax_grad, y, g, [length] * count, 1, scale=scale)
    assert_near(result.view(-1, length)[:, :2], [expected, -expected])


@LENGTHS
def test_a_scale_beyond_float32(length, count, backend):
    x = rows_starting_with([0, -1e-39], length, -torch.inf).repeat(count)
    result = backend.run(ragged.fast_softmax, x, [length] * count, 1, scale=1e39)
    assert_near(result.view(-1, length)[:, 0], 1 / (1 + math.exp(-1)))


def test_min_p_of_one_keeps_the_best_alone(backend):
    kept = backend.run(ragged.filter_logits, torch.tensor([[0, -1e-8]]), min_p=1)
    assert kept.tolist() == [[0, -math.inf]]


@pytest.mark.parametrize(("logit", "temperature"), [(2e38, 3e38), (2 * 2**-149, 3 * 2**-149)])
def test_an_extreme_logit_over_an_extreme_temperature(logit, temperature, backend):
    """The first token has a share of 0.791."""
    logits, uniform = torch.tensor([[logit, -logit]] * 2), torch.tensor([0.78, 0.8])
    tokens = backend.run(
        lambda x, u: ragged.sample(x, temperature=temperature, uniform=u), logits, uniform
    )
    assert tokens.tolist() == [0, 1]


@pytest.mark.backends("model", "npu")
@pytest.mark.parametrize("training", [False, True])
def test_too_many_edges_are_refused_before_anything_is_allocated(training, backend):
    src = backend.put(torch.zeros(1)).requires_grad_(training).expand(2**40)
    index = backend.put(torch.zeros(1, dtype=torch.int64)).expand(2**40)
    with pytest.raises(ValueError, match="edges, expected at most 2147483647 on an NPU"):
        ragged.graph_softmax(src, index)
