"""Trials of the edge operators: both orders, busy nodes, odd sizes and rows cut into chunks."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from .trial import Expected, Trial

_SOURCES, _TARGETS = 50, 70


def _aggregate(weight: Tensor, value: Tensor, src: Tensor, dst: Tensor) -> list[Expected]:
    terms = weight.double()[:, :, None] * value.double()[src]
    zeros = terms.new_zeros((_TARGETS, *terms.shape[1:]))
    return [Expected(zeros.index_add(0, dst, terms), zeros.index_add(0, dst, terms.abs()))]


def _dot(query: Tensor, key: Tensor, src: Tensor, dst: Tensor) -> list[Expected]:
    terms = query.double()[dst] * key.double()[src]
    return [Expected(terms.sum(2), terms.abs().sum(2))]


def trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(dtype)

    def skewed(edges: int) -> Tensor:
        return (torch.rand(edges, generator=generator) ** 3 * _TARGETS).long()

    cases = {
        "unsorted, 8 x 16": (skewed(2_000), 8, 16),
        "sorted, int32, 3 x 5": (skewed(5_000).sort().values.int(), 3, 5),
        "unsorted, 2 x 3": (skewed(2_000), 2, 3),
        "sorted, 4 x 64": (skewed(600).sort().values, 4, 64),
        "unsorted, 2 x 1100": (skewed(60), 2, 1100),
    }
    for case, (dst, heads, depth) in cases.items():
        src = (skewed(len(dst)) % _SOURCES).to(dst.dtype)
        sources = normal(_SOURCES, heads, depth)
        args = (normal(len(dst), heads), sources, src, dst)
        yield Trial("edge_aggregate", case, (*args, _TARGETS), partial(_aggregate, *args))
        args = (normal(_TARGETS, heads, depth), sources, src, dst)
        yield Trial("edge_dot", case, args, partial(_dot, *args))
