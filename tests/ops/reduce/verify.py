"""Runs a reduction and its gradient, by index or by ptr, against the oracle."""

import torch

import ascend_ragged
from support.accuracy import assert_accurate

from . import oracle

REDUCTIONS = ("sum", "mean", "max", "min", "logsumexp")


def reducer(by_ptr, index, groups, how, put=lambda tensor: tensor):
    """A function of the rows. For ptr, `index` is sorted."""
    if not by_ptr:
        ids = put(index)
        return lambda src: ascend_ragged.graph_reduce(src, ids, groups, how)
    ptr = put(torch.searchsorted(index.long(), torch.arange(groups + 1)).to(index.dtype))
    return lambda src: ascend_ragged.segment_reduce(src, ptr, how)


def verify(backend, src, index, groups, how, by_ptr=False):
    leaf = backend.put(src).requires_grad_()
    out = reducer(by_ptr, index, groups, how, backend.put)(leaf)
    assert_accurate(out, oracle.reduce(src, index, groups, how), src.dtype)
    grad = (torch.rand(out.shape) + 0.5).to(src.dtype)
    (actual,) = torch.autograd.grad(out, leaf, backend.put(grad))
    assert_accurate(actual, oracle.gradient(grad, index, src, out.cpu(), how), src.dtype)
