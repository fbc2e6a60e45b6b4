"""Messages along a graph's edges, without a tensor of per-edge features."""

from contextlib import suppress

import torch
from torch import Tensor

from .._core.arguments import as_flag, as_tensor
from .._core.checks import check_float
from .._core.precision import widen
from .._core.torch_private import is_watched
from ..grouping.checks import check_rows
from ..grouping.graph import Graph, as_graph
from ..grouping.order import check_edge_index
from ..reduce import graph_reduce
from . import aggregation, operators
from .portable import by_head


def aggregate(
    x: Tensor,
    graph: Graph | Tensor,
    reduce: str = "sum",
    *,
    weight: Tensor | None = None,
    self_loops: bool = False,
) -> Tensor:
    """Reduces `weight[e] * x[s]` over the edges e from s to t, into row t of `[N, *]`.

    A node without edges gives 0, and messages that tie for an extreme share its gradient equally.

    Args:
        x: `[M, *]`.
        graph: A `Graph`, or the `[2, E]` index itself, which means N = M.
        reduce: "sum", "mean", "max" or "min". The mean divides by the number of edges.
        weight: `[E]`, or `[E, H]` for `x` of `[M, H, *]`. Mixed float types are promoted.
        self_loops: Gives each of the first `min(M, N)` nodes exactly one loop. `weight` then has
            that many more rows, at the end, and a loop in the index is left out.
    """
    op = "aggregate"
    check_rows(op, "x", as_tensor(op, "x", x))
    self_loops, dtype = as_flag(op, "self_loops", self_loops), x.dtype
    if weight is not None:
        check_float(op, "weight", as_tensor(op, "weight", weight))
        dtype = wide = torch.promote_types(dtype, weight.dtype)
        if reduce in aggregation.EXTREMES:
            wide = torch.promote_types(dtype, torch.float32)
        x, weight = x.to(wide), weight.to(wide)
    if type(graph) is Tensor and not self_loops and reduce in ("sum", "mean") and _is_narrow(x):
        with suppress(IndexError, TypeError, ValueError):  # The other route names the fault.
            return _without_grouping(x, graph, reduce, weight).to(dtype)
    targets = graph._by_target.group_count() if isinstance(graph, Graph) else x.shape[0]
    graph = as_graph(op, graph, x.shape[0], targets, x.requires_grad)
    out = aggregation.aggregate(x, weight, *graph.tensors, self_loops, reduce)
    return out if out.dtype is dtype else out.to(dtype)


def _is_narrow(x: Tensor) -> bool:
    """On a CPU, grouping a plain index costs more than adding up such rows."""
    return not is_watched() and x.is_cpu and 0 < x.numel() <= 4 * len(x)


def _without_grouping(x: Tensor, index: Tensor, reduce: str, weight: Tensor | None) -> Tensor:
    check_edge_index("aggregate", index, len(x), len(x))
    rows, (src, dst) = by_head(x, weight).clone(), index.clone()  # The caller may change its own.
    weight = widen(x.new_ones(len(src)) if weight is None else weight)
    out = edge_aggregate(weight[:, None] if weight.dim() == 1 else weight, rows, src, dst, len(x))
    if reduce == "mean":
        out = out / graph_reduce(out.new_ones((len(dst), 1, 1)), dst, len(x), "sum").clamp(min=1)
    return out.view(x.shape)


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
