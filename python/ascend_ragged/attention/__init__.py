"""Attention over a graph's edges in one pass. The three functions differ in their score."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._core.arguments import as_flag, as_float, as_tensor, wrong_type
from .._core.checks import check_float, check_same_device
from .._core.precision import without_autocast
from ..grouping.graph import Graph, plain_edges
from ..grouping.order import order_edges
from .checks import check_graph_fits, check_shapes
from .inputs import Results
from .operators import attention

__all__ = ["attend", "check_graph_fits", "gat_attention", "gatv2_attention", "graph_attention"]

Attended = Any  # The result, or with `return_weights` the result and the weights.
# Takes a tensor of ones with a row for each edge, and returns the factors for the weights.
Dropout = Callable[[Tensor], Tensor]

_REQUIRED = ("query", "key", "value", "source_score", "target_score", "source", "target", "att")


def _dropout(op: str, p: float) -> Dropout | None:
    if not 0 <= (p := as_float(op, "dropout_p", p)) <= 1:
        raise ValueError(f"{op}: dropout_p is {p!r}, expected a value in [0, 1]")
    return functools.partial(torch.nn.functional.dropout, p=p) if p > 0 else None


def _graph_tensors(op: str, graph: Graph | Tensor, sources: int, targets: int) -> tuple[Any, ...]:
    if isinstance(graph, Graph):
        check_graph_fits(op, graph.num_nodes, sources, targets)
        return graph.tensors
    if not isinstance(graph, Tensor):
        raise wrong_type(op, "graph", graph, "a Graph or a [2, E] tensor")
    edges = plain_edges(graph)
    return edges, *order_edges(edges, sources, targets, False), None, None


def _edge_matrices(op: str, given: dict[str, Tensor]) -> list[Tensor | None]:
    """edge_to_key and edge_to_value, each as `[H, D, C]`."""
    names = ("edge_to_key", "edge_to_value")
    if ("edge_attr" in given) != any(name in given for name in names):
        raise ValueError(
            f"{op}: got one of edge_attr and a matrix for it (edge_to_key, edge_to_value), "
            "expected both"
        )
    if "edge_attr" not in given:
        return [None, None]
    sizes: dict[str, int] = {}
    shapes = {"query": "N H D", "value": "M H Dv", "edge_attr": "E C"}
    check_shapes(op, [(name, given[name], shape) for name, shape in shapes.items()], sizes)
    matrices = []
    for name, depth in zip(names, ("D", "Dv"), strict=True):
        sizes[f"H*{depth}"] = sizes["H"] * sizes[depth]
        check_shapes(op, [(name, matrix := given.get(name), f"H*{depth} C")], sizes)
        if matrix is not None:
            check_same_device(op, name, matrix, "query", given["query"])
        matrices.append(None if matrix is None else matrix.unflatten(0, (sizes["H"], sizes[depth])))
    return matrices


def attend(
    op: str,
    floats: dict[str, Tensor | None],
    graph: Graph | Tensor,
    factor: float | None,
    self_loops: bool,
    dropout: Dropout | None,
    return_weights: bool,
) -> Attended:
    """The function `op`. `floats` names its tensors, and begins with the targets' and sources'."""
    given = {
        name: as_tensor(op, name, tensor)
        for name, tensor in floats.items()
        if tensor is not None or name in _REQUIRED
    }
    for name, tensor in given.items():
        check_float(op, name, tensor)
    dtype = functools.reduce(torch.promote_types, [tensor.dtype for tensor in given.values()])
    given = {name: t.to(torch.promote_types(dtype, torch.float32)) for name, t in given.items()}
    (target_name, target), (source_name, source) = list(given.items())[:2]
    depth = "" if op == "gat_attention" else "D"
    check_shapes(op, [(target_name, target, f"N H {depth}")], {})
    check_shapes(op, [(source_name, source, f"M H {depth}")], {})
    if factor is None:
        factor = max(target.shape[2], 1) ** -0.5
    factor = as_float(op, "scale" if op == "graph_attention" else "negative_slope", factor)
    self_loops = as_flag(op, "self_loops", self_loops)
    tensors = _graph_tensors(op, graph, source.shape[0], target.shape[0])
    rows = tensors[1 if self_loops else 0].shape[1]
    keep = dropout(target.new_ones((rows, target.shape[1]))) if dropout else None

    # The matrices are applied at the nodes: q . (W r) = (q W) . r, and sum(W r) = W sum(r).
    to_key, to_value = _edge_matrices(op, given)
    edge_query = None
    if to_key is not None:
        with without_autocast(target.device):
            edge_query = target.transpose(0, 1) @ (factor * to_key)
    optional = map(given.get, ("value", "att", "bias", "edge_term", "edge_attr"))
    flags = self_loops, to_value is not None, bool(return_weights) or "edge_attr" in given
    results = Results(
        *attention(target, source, *optional, edge_query, keep, *tensors, factor, *flags)
    )
    out = results.out
    if to_value is not None:
        with without_autocast(target.device):
            out = out + (results.edge_sums @ to_value.mT).transpose(0, 1)
    return (out.to(dtype), results.weights.to(dtype)) if return_weights else out.to(dtype)


def graph_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    graph: Graph | Tensor,
    *,
    scale: float | None = None,
    bias: Tensor | None = None,
    edge_attr: Tensor | None = None,
    edge_to_key: Tensor | None = None,
    edge_to_value: Tensor | None = None,
    self_loops: bool = False,
    dropout_p: float = 0.0,
    return_weights: bool = False,
) -> Attended:
    """Dot-product attention along the edges. Returns `[N, H, Dv]`, with 0 for a node without edges.

    Edge e from s to t has the score `scale * query[t] . (key[s] + edge_to_key @ edge_attr[e]) +
    bias[e]`, and the message `value[s] + edge_to_value @ edge_attr[e]`.

    Args:
        query: `[N, H, D]`.
        key: `[M, H, D]`.
        value: `[M, H, Dv]`.
        graph: A `Graph`, or the `[2, E]` index itself, which is then grouped for this call.
        scale: `D ** -0.5` if left out.
        bias: `[E, H]`.
        edge_attr: `[E, C]`.
        edge_to_key: `[H * D, C]`, an `nn.Linear` weight.
        edge_to_value: `[H * Dv, C]`. Either matrix may be left out.
        self_loops: Gives each of the first `min(M, N)` nodes exactly one loop. Per-edge tensors
            then have that many more rows, at the end, and a loop in the index gets weight 0.
        dropout_p: Drops weights with the mask that `dropout` draws for an `[E, H]` tensor.
        return_weights: Also returns the `[E, H]` weights, from before dropout.
    """
    op = "graph_attention"
    floats = {"query": query, "key": key, "value": value, "bias": bias, "edge_attr": edge_attr}
    floats = {**floats, "edge_to_key": edge_to_key, "edge_to_value": edge_to_value}
    return attend(op, floats, graph, scale, self_loops, _dropout(op, dropout_p), return_weights)


def gat_attention(
    source_score: Tensor,
    target_score: Tensor,
    value: Tensor,
    graph: Graph | Tensor,
    *,
    negative_slope: float = 0.2,
    bias: Tensor | None = None,
    self_loops: bool = False,
    dropout_p: float = 0.0,
    return_weights: bool = False,
) -> Attended:
    """`graph_attention` with the score `leaky_relu(source_score[s] + target_score[t] + bias[e])`.

    Args:
        source_score: `[M, H]`.
        target_score: `[N, H]`.
        value: `[M, H, D]`.
    """
    op = "gat_attention"
    floats = {
        "target_score": target_score,
        "source_score": source_score,
        "value": value,
        "bias": bias,
    }
    slope, dropout = as_float(op, "negative_slope", negative_slope), _dropout(op, dropout_p)
    return attend(op, floats, graph, slope, self_loops, dropout, return_weights)


def gatv2_attention(
    source: Tensor,
    target: Tensor,
    att: Tensor,
    graph: Graph | Tensor,
    *,
    negative_slope: float = 0.2,
    edge_term: Tensor | None = None,
    self_loops: bool = False,
    dropout_p: float = 0.0,
    return_weights: bool = False,
) -> Attended:
    """`graph_attention` with the score `att . leaky_relu(source[s] + target[t] + edge_term[e])`.

    Args:
        source: `[M, H, D]`, which are also the messages.
        target: `[N, H, D]`.
        att: `[H, D]`.
        edge_term: `[E, H, D]`.
    """
    op = "gatv2_attention"
    floats = {"target": target, "source": source, "att": att, "edge_term": edge_term}
    slope, dropout = as_float(op, "negative_slope", negative_slope), _dropout(op, dropout_p)
    return attend(op, floats, graph, slope, self_loops, dropout, return_weights)
