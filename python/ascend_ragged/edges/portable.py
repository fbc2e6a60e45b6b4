"""The edge operators in plain PyTorch. They take a few features at a time to bound the memory."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .._core.precision import summing_type
from ..grouping.checks import outside
from ..grouping.groups import Groups

_ELEMENTS_AT_A_TIME = 1 << 20


def _safe_ids(index: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The ids with 0 in place of those out of range, and which those are."""
    bad = outside(index, count)
    return index.long().masked_fill(bad, 0), bad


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


def edge_aggregate(
    weight: Tensor, value: Tensor, src_index: Tensor, dst_index: Tensor, num_nodes: int
) -> Tensor:
    dtype = torch.promote_types(weight.dtype, value.dtype)
    src, bad_src = _safe_ids(src_index, value.shape[0])
    dst, bad_dst = _safe_ids(dst_index, num_nodes)
    groups = Groups(dst, num_nodes, bad_src)
    scale = groups.poison_bad_rows(weight.to(summing_type(weight)))[:, :, None]
    parts = _gathered_slices(value, src, value.shape[0], num_nodes)
    sums = (groups.sums(scale * part) for part in parts)
    # Under autocast to one half type, torch.cat refuses the other.
    joined = torch.promote_types(dtype, torch.float32)
    out = torch.cat([part.to(joined) for part in sums], 2)
    return out.masked_fill(bad_dst.any(), torch.nan).to(dtype).contiguous()


def edge_dot(query: Tensor, key: Tensor, src_index: Tensor, dst_index: Tensor) -> Tensor:
    dtype = torch.promote_types(query.dtype, key.dtype)
    src, bad_src = _safe_ids(src_index, key.shape[0])
    dst, bad_dst = _safe_ids(dst_index, query.shape[0])
    total = query.new_zeros((src.shape[0], query.shape[1]), dtype=summing_type(query))
    rows = query.shape[0], key.shape[0]
    for q, k in zip(
        _gathered_slices(query, dst, *rows), _gathered_slices(key, src, *rows), strict=True
    ):
        total = total + (q * k).sum(2)
    return total.masked_fill((bad_src | bad_dst)[:, None], torch.nan).to(dtype).contiguous()
