"""Attention over a graph's edges without a tensor of per-edge features."""

import torch
from torch import Tensor

from .._registry import define, ops
from . import autograd, checks, portable


def _promoted(a: Tensor, b: Tensor) -> torch.dtype:
    return torch.promote_types(a.dtype, b.dtype)


define(
    "edge_aggregate(Tensor weight, Tensor value, Tensor src_index, Tensor dst_index, "
    "SymInt num_nodes) -> Tensor",
    check=checks.edge_aggregate,
    fake=lambda weight, value, _, __, nodes: value.new_empty(
        (nodes, *value.shape[1:]), dtype=_promoted(weight, value)
    ),
    portable=portable.edge_aggregate,
    differentiable=autograd.edge_aggregate,
)
define(
    "edge_dot(Tensor query, Tensor key, Tensor src_index, Tensor dst_index) -> Tensor",
    check=checks.edge_dot,
    fake=lambda query, key, src, _: key.new_empty(
        (src.shape[0], key.shape[1]), dtype=_promoted(query, key)
    ),
    portable=portable.edge_dot,
    differentiable=autograd.edge_dot,
)


def edge_aggregate(
    weight: Tensor, value: Tensor, src_index: Tensor, dst_index: Tensor, num_nodes: int
) -> Tensor:
    """Sums `weight[e, h] * value[src_index[e], h]` into row `dst_index[e]`, for every edge e.

    Args:
        weight: `[E, H]`.
        value: `[M, H, D]`.
        src_index: `[E]` ids in `[0, M)`.
        dst_index: `[E]` ids in `[0, num_nodes)`, in any order.
        num_nodes: The rows of the result, which is `[num_nodes, H, D]` in the promoted dtype.
    """
    return ops.edge_aggregate.default(weight, value, src_index, dst_index, num_nodes)


def edge_dot(query: Tensor, key: Tensor, src_index: Tensor, dst_index: Tensor) -> Tensor:
    """The dot product of `query[dst_index[e], h]` and `key[src_index[e], h]`, as `[E, H]`.

    Args:
        query: `[N, H, D]`.
        key: `[M, H, D]`.
        src_index: `[E]` ids in `[0, M)`.
        dst_index: `[E]` ids in `[0, N)`.
    """
    return ops.edge_dot.default(query, key, src_index, dst_index)
