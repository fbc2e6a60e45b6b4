"""Blocks too large for a float64 copy. The oracle checks some rows, and all must sum to 1."""

import pytest
import torch

from ascend_ragged import fast_softmax, fast_softmax_grad
from support.accuracy import assert_accurate

from . import oracle


def some_rows(length):
    return torch.cat([torch.arange(0, length, 67), torch.arange(length - 3, length)])


def assert_softmax(y, x, causal=False):
    rows = some_rows(len(x))
    assert_accurate(y[rows].flatten(), oracle.softmax_of_rows(x, rows, causal), x.dtype)
    assert ((y.sum(-1) - 1).abs() <= torch.finfo(y.dtype).eps).all()


def assert_gradient(grad, y, g):
    rows = some_rows(len(y))
    assert_accurate(grad[rows].flatten(), oracle.softmax_grad_of_rows(y, g, rows), y.dtype)


@pytest.mark.backends("cpu", "model", "npu", "cuda")
@pytest.mark.one_core_count
@pytest.mark.parametrize(("length", "causal"), [(4096, False), (4097, True)])
def test_at_and_past_the_longest_that_atb_takes(length, causal, backend):
    x = torch.randn(length, length, dtype=torch.float16)
    scores = x.view(-1).to(backend.device)
    y = fast_softmax(scores, [length], 1, causal=causal)
    grad = fast_softmax_grad(y, scores, [length], 1)
    y, grad = (result.cpu().view(x.shape) for result in (y, grad))
    assert_softmax(y, x, causal)
    assert_gradient(grad, y, x)


@pytest.mark.slow
@pytest.mark.backends("cpu")
def test_last_block_starts_at_2_to_the_31(backend):
    length, heads, lengths = 4096, 32, [4096] * 5
    x = torch.zeros(5 * heads, length, length, dtype=torch.float16)
    assert x[4 * heads].storage_offset() == 2**31
    probes = (0, 4 * heads - 1, 4 * heads, 5 * heads - 1)
    for head in probes:
        x[head].normal_()
    y = fast_softmax(x.view(-1), lengths, heads).view(x.shape)
    for head in range(len(x)):
        if head in probes:
            assert_softmax(y[head], x[head])
            y[head].copy_(x[head] / 64)  # Large enough for a gradient that float16 can show.
        else:
            assert tuple(y[head].aminmax()) == (2**-12, 2**-12)
    del x  # y is also the incoming gradient, so that only two such tensors exist at a time.
    grad = fast_softmax_grad(y.view(-1), y.view(-1), lengths, heads).view(y.shape)
    for head in probes:
        assert_gradient(grad[head], y[head], y[head])
