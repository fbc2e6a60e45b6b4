"""Trials of the graph operators, which between them reach every route of the kernels."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from .trial import Expected, Trial


def _group_sums(values: Tensor, index: Tensor) -> Tensor:
    ids = index.unique(return_inverse=True)[1]
    return torch.zeros_like(values).index_add_(0, ids, values)[ids]


def _softmax(x: Tensor, index: Tensor) -> list[Expected]:
    weights = x.double().exp()  # The scores are small enough to need no shift.
    y = weights / _group_sums(weights, index)
    return [Expected(y, y)]


def _gradient(y: Tensor, g: Tensor, index: Tensor) -> list[Expected]:
    y, g = y.double(), g.double()
    size = y * (g.abs() + _group_sums(y * g.abs(), index))
    return [Expected(y * (g - _group_sums(y * g, index)), size)]


def trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    def skewed(edges: int, nodes: int) -> Tensor:
        return (torch.rand(edges, generator=generator) ** 3 * nodes).long()

    cases = {
        "unsorted, 8 heads": (skewed(30_000, 4_000), 8),
        "sorted, 8 heads": (skewed(30_000, 4_000).sort().values, 8),
        "sorted, int32, 3 heads": (skewed(9_000, 9).sort().values.int(), 3),
        "unsorted, int32, 1 head": (skewed(9_000, 900).int(), 1),
        "ids above 2^40, 200 heads": (skewed(500, 50) * (2**40 + 1), 200),
        "ids that share a hash": (
            torch.tensor([1121245918, 1644092025, 2**62 + 1493240542] * 4),
            2,
        ),
        "sorted ids above 2^40": (torch.tensor([0, 2**40, 2**40 + 1]), 2),
        "int32 ids above 2^30": (torch.tensor([2**31 - 1, 5, 2**30, 5], dtype=torch.int32), 2),
    }
    for case, (index, heads) in cases.items():
        x, g = (3 * torch.randn(2, len(index), heads, generator=generator)).to(dtype)
        x[torch.rand(x.shape, generator=generator) < 0.01] = -torch.inf
        y = _softmax(x, index)[0].values.to(dtype)
        softmax, gradient = partial(_softmax, x, index), partial(_gradient, y, g, index)
        yield Trial("graph_softmax", case, (x, index), softmax)
        yield Trial("graph_softmax_grad", case, (index, y, g), gradient)
        if case.startswith("sorted,"):
            ids = torch.arange(int(index[-1]) + 2, dtype=index.dtype)
            ptr = torch.searchsorted(index, ids).to(index.dtype)
            yield Trial("segment_softmax", case, (x, ptr), softmax)
            yield Trial("segment_softmax_grad", case, (ptr, y, g), gradient)
