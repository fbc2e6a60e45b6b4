"""Attention over a graph's edges without a tensor of per-edge features."""

from torch import Tensor

from . import operators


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
    return operators.edge_aggregate(weight, value, src_index, dst_index, num_nodes)


def edge_dot(query: Tensor, key: Tensor, src_index: Tensor, dst_index: Tensor) -> Tensor:
    """The dot product of `query[dst_index[e], h]` and `key[src_index[e], h]`, as `[E, H]`.

    Args:
        query: `[N, H, D]`.
        key: `[M, H, D]`.
        src_index: `[E]` ids in `[0, M)`.
        dst_index: `[E]` ids in `[0, N)`.
    """
    return operators.edge_dot(query, key, src_index, dst_index)
