"""Attention over a graph's edges in one pass. The three functions differ in their score."""

from typing import Any

import torch
from torch import Tensor

from .._core.arguments import as_float
from .._core.checks import check_same_device, shape_error
from ..grouping.graph import Graph
from .call import Attended, Call, Options
from .checks import check_shapes, node_tensors
from .edge_matrices import EdgeMatrix, Operands, attend_with_edge_matrices


def graph_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    graph: Graph | Tensor,
    *,
    scale: float | None = None,
    bias: Tensor | None = None,
    edge_attr: Tensor | None = None,
    edge_to_key: torch.nn.Module | Tensor | None = None,
    edge_to_value: torch.nn.Module | Tensor | None = None,
    self_loops: bool = False,
    dropout_p: float = 0.0,
    dropout_mask: Tensor | None = None,
    return_weights: bool = False,
) -> Attended:
    """Dot-product attention along the edges. Returns `[N, H, Dv]`, with 0 for a node without edges.

    Edge e from s to t has the score `scale * query[t] . (key[s] + edge_to_key(edge_attr[e])) +
    bias[e]`, and the message `value[s] + edge_to_value(edge_attr[e])`.

    Args:
        query: `[N, H, D]`.
        key: `[M, H, D]`, or None if `edge_to_key` is given.
        value: `[M, H, Dv]`, or None if `edge_to_value` is given.
        graph: A `Graph`, or the `[2, E]` index itself, which is then grouped for this call.
        scale: `D ** -0.5` if left out.
        bias: `[E, H]`.
        edge_attr: `[E, C]`.
        edge_to_key: An `nn.Linear` from C to `H * D`, whose bias counts, or its weight.
        edge_to_value: The same, from C to `H * Dv`. Either may be left out.
        self_loops: Gives each of the first `min(M, N)` nodes exactly one loop. Per-edge tensors
            then have that many more rows, at the end, and a loop in the index gets weight 0.
        dropout_p: Drops weights with the mask that `dropout` draws for an `[E, H]` tensor.
        dropout_mask: A bool `[E, H]` in place of that draw, true for the weights that stay.
        return_weights: Also returns the `[E, H]` weights, from before dropout.
    """
    op, to_key, to_value = "graph_attention", *map(EdgeMatrix.of, (edge_to_key, edge_to_value))
    if (edge_attr is not None) != (to_key.is_given() or to_value.is_given()):
        raise ValueError(
            f"{op}: got one of edge_attr and a matrix for it (edge_to_key, edge_to_value), "
            "expected both"
        )
    optional = {"key": to_key.is_given(), "value": to_value.is_given()}
    nodes = node_tensors(op, query, key, value)
    nodes = [(name, t, s) for name, t, s in nodes if t is not None or not optional.get(name)]
    matrices = {"edge_to_key": to_key.weight, "edge_to_value": to_value.weight}
    options = Options(self_loops, dropout_p, dropout_mask, return_weights)
    call = Call(op, graph, options, nodes, bias=bias, edge_attr=edge_attr, **matrices)
    sizes = call.sizes
    scale = max(sizes["D"], 1) ** -0.5 if scale is None else as_float(op, "scale", scale)
    if edge_attr is None:
        results = call.attend(target=query, source=key, value=value, bias=bias, factor=scale)
        return call.finish(results.out, results.weights)

    rows = "E+L" if call.self_loops else "E"
    sizes[rows] = call.edge_rows
    check_shapes(op, [("bias", bias, f"{rows} H"), ("edge_attr", edge_attr, f"{rows} C")], sizes)
    for name, tensor in {"bias": bias, "edge_attr": edge_attr, **matrices}.items():
        if tensor is not None:
            check_same_device(op, name, tensor, "query", query)
    key = _with_bias_of(call, "edge_to_key", to_key, key, "D")
    value = _with_bias_of(call, "edge_to_value", to_value, value, "Dv")
    operands = Operands(query, key, value, scale, bias, edge_attr, to_key, to_value)
    return call.finish(*attend_with_edge_matrices(call, operands))


def _with_bias_of(call: Call, name: str, matrix: EdgeMatrix, rows: Any, depth: str) -> Tensor:
    """Checks an edge matrix. Its bias is the same for every edge, so it joins the sources' rows."""
    sizes, weight = call.sizes, getattr(matrix.module, "weight", matrix.weight)
    heads = sizes["H"]
    if depth not in sizes:
        if weight is None:
            raise TypeError(f"{call.op}: {name} has no weight, expected one if value is None")
        if weight.dim() != 2 or weight.shape[0] % max(heads, 1):
            raise shape_error(call.op, name, weight, f"[H*{depth}, C] with H = {heads}")
        sizes[depth] = weight.shape[0] // max(heads, 1)
    sizes[f"H*{depth}"] = heads * sizes[depth]
    check_shapes(call.op, [(name, matrix.weight, f"H*{depth} C")], sizes)
    if rows is None:
        rows = torch.zeros((), dtype=call.dtype, device=call.graph.device)
        rows = rows.expand(sizes["M"], heads, sizes[depth])
    return rows if matrix.bias is None else call.widened(rows) + matrix.bias.view(rows.shape[1:])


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
    dropout_mask: Tensor | None = None,
    return_weights: bool = False,
) -> Attended:
    """`graph_attention` with the score `leaky_relu(source_score[s] + target_score[t] + bias[e])`.

    Args:
        source_score: `[M, H]`.
        target_score: `[N, H]`.
        value: `[M, H, D]`.
    """
    nodes = node_tensors("gat_attention", target_score, source_score, value)
    options = Options(self_loops, dropout_p, dropout_mask, return_weights)
    call = Call("gat_attention", graph, options, nodes, bias=bias)
    slope = as_float(call.op, "negative_slope", negative_slope)
    results = call.attend(
        target=target_score, source=source_score, value=value, bias=bias, factor=slope
    )
    return call.finish(results.out, results.weights)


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
    dropout_mask: Tensor | None = None,
    return_weights: bool = False,
) -> Attended:
    """`graph_attention` with the score `att . leaky_relu(source[s] + target[t] + edge_term[e])`.

    Args:
        source: `[M, H, D]`, which are also the messages.
        target: `[N, H, D]`.
        att: `[H, D]`.
        edge_term: `[E, H, D]`.
    """
    nodes = node_tensors("gatv2_attention", target, source, att)
    options = Options(self_loops, dropout_p, dropout_mask, return_weights)
    call = Call("gatv2_attention", graph, options, nodes, edge_term=edge_term)
    slope = as_float(call.op, "negative_slope", negative_slope)
    results = call.attend(target=target, source=source, att=att, edge_term=edge_term, factor=slope)
    return call.finish(results.out, results.weights)
