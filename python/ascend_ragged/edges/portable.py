"""The edge operators in plain PyTorch. They take a few features at a time to bound the memory."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.precision import summing_type, widen
from ..grouping.operands import safe_ids
from ..reduce import graph_reduce

_ELEMENTS_AT_A_TIME = 1 << 20
_SOURCE, _TARGET = 0, 1


def by_head(rows: Tensor, weight: Tensor | None) -> Tensor:
    """As `[rows, H, D]`, where each head has a column of `weight`."""
    has_heads = weight is not None and weight.dim() == 2
    heads, depth = (rows.shape[1], rows.shape[2:]) if has_heads else (1, rows.shape[1:])
    return rows.reshape(rows.shape[0], heads, math.prod(depth))


def _gathered_slices(features: Tensor, ids: Tensor, *row_counts: int) -> Iterator[Tensor]:
    """`features[ids]`, a few features at a time."""
    _, heads, step = features.shape
    sizes = (heads, ids.shape[0], *row_counts)
    if all(isinstance(size, int) for size in sizes) and heads * ids.shape[0]:
        step = _ELEMENTS_AT_A_TIME // (max(sizes[1:]) * heads)
    # An expanded tensor that no memory could hold fails here, rather than after countless slices.
    parts = features.contiguous().split(max(step, 1), 2)
    # Widened first: torch.func differentiates the gather itself, and would sum in the narrow type.
    return (part.to(summing_type(part)).index_select(0, ids) for part in parts)


class Messages:
    """`weight[e] * x[src[e]]`, reduced by target. aggregation.py explains the three derivatives."""

    def __init__(
        self, ends: Sequence[Tensor], counts: Sequence[int], weight: Any, reduce: str, *ties: Any
    ) -> None:
        """`ties` are x and the result, for the derivatives of an extreme."""
        (src, dst, is_replaced), (sources, targets), (x, out) = ends, counts, ties or (None, None)
        (self.src, bad_src), (self.dst, bad_dst) = safe_ids(src, sources), safe_ids(dst, targets)
        self.is_replaced, self.bad_target = is_replaced, bad_dst.any()
        self.counts, self.weight, self.reduce = counts, weight, reduce
        self.ties = None if x is None or out is None else (x.detach(), out.detach())
        scale = torch.ones_like(src, dtype=torch.float32) if weight is None else weight
        scale = (scale[:, None] if scale.dim() == 1 else scale).to(summing_type(scale))
        scale = scale.masked_fill(is_replaced[:, None], 0).masked_fill(bad_src[:, None], torch.nan)
        self.scale = scale[:, :, None]

    def _slices(self, rows: Tensor, ids: Tensor) -> Iterator[Tensor]:
        return _gathered_slices(by_head(rows, self.weight), ids, *self.counts)

    def _fold(self, terms: Tensor, ids: Tensor, count: int, reduce: str = "sum") -> Tensor:
        """The replaced loops form one more group, which is dropped."""
        if 0 in terms.shape[1:]:  # An empty result may have larger sizes than graph_reduce takes.
            return terms[:0].sum(0, keepdim=True).expand(count, -1, -1)
        return graph_reduce(terms, ids.masked_fill(self.is_replaced, count), count + 1, reduce)[:-1]

    def _shared(self, rows: Tensor, ids: Tensor) -> Iterator[Tensor]:
        """Slices of `rows[ids]`, times each edge's share of its target."""
        slices = self._slices(rows, ids)
        if self.reduce == "sum":
            return slices
        if self.ties is None:
            share = self._shares(torch.ones_like(self.scale))
            return (share * part for part in slices)
        (x, out), scale = self.ties, self.scale.detach()
        pairs = zip(self._slices(x, self.src), self._slices(out, self.dst), strict=True)
        ties = (((scale * rows).to(out.dtype) == best).to(best.dtype) for rows, best in pairs)
        return (self._shares(tied) * part for tied, part in zip(ties, slices, strict=True))

    def _shares(self, parts: Tensor) -> Tensor:
        return parts / self._fold(parts, self.dst, self.counts[1]).index_select(0, self.dst)

    def _sent(self, slices: Iterator[Tensor], like: Tensor, end: int, reduce: str) -> Tensor:
        ids, count = (self.src, self.dst)[end], self.counts[end]
        folded = (self._fold(self.scale * part, ids, count, reduce) for part in slices)
        # Under autocast to one half type, torch.cat refuses the other.
        out = torch.cat([part.to(widen(like[:0]).dtype) for part in folded], 2)
        out = out.reshape(out.shape[0], *like.shape[1:])
        return out.masked_fill(self.bad_target, torch.nan).to(like.dtype).contiguous()

    def reduced(self, x: Tensor) -> Tensor:
        return self._sent(self._slices(x, self.src), x, _TARGET, self.reduce)

    def to_targets(self, x: Tensor) -> Tensor:
        return self._sent(self._shared(x, self.src), x, _TARGET, "sum")

    def to_sources(self, grad: Tensor) -> Tensor:
        return self._sent(self._shared(grad, self.dst), grad, _SOURCE, "sum")

    def to_edges(self, grad: Tensor, x: Tensor) -> Tensor:
        pairs = zip(self._shared(grad, self.dst), self._slices(x, self.src), strict=True)
        dots = sum(((a * b).sum(2) for a, b in pairs), torch.zeros_like(self.scale[:, :, 0]))
        return dots.masked_fill(self.is_replaced[:, None], 0).reshape(self.weight.shape).to(x.dtype)


def edge_aggregate(weight: Tensor, value: Tensor, src: Tensor, dst: Tensor, nodes: int) -> Tensor:
    ends = src, dst, torch.zeros_like(src, dtype=torch.bool)
    messages = Messages(ends, (value.shape[0], nodes), weight, "sum")
    return messages.reduced(value.to(torch.promote_types(weight.dtype, value.dtype)))


def edge_dot(query: Tensor, key: Tensor, src_index: Tensor, dst_index: Tensor) -> Tensor:
    dtype = torch.promote_types(query.dtype, key.dtype)
    src, bad_src = safe_ids(src_index, key.shape[0])
    dst, bad_dst = safe_ids(dst_index, query.shape[0])
    total = query.new_zeros((src.shape[0], query.shape[1]), dtype=summing_type(query))
    rows = query.shape[0], key.shape[0]
    queries, keys = _gathered_slices(query, dst, *rows), _gathered_slices(key, src, *rows)
    for q, k in zip(queries, keys, strict=True):
        total = total + (q * k).sum(2)
    return total.masked_fill((bad_src | bad_dst)[:, None], torch.nan).to(dtype).contiguous()
