"""Dot-product attention whose keys and values have a term `W @ edge_attr[e]`.

W can be applied at the edges, which takes `[E, H, D]` tensors. Or at the nodes, which takes
`[H, N, C]` ones, since `q . (W r) = (q W) . r` and `sum(w W r) = W sum(w r)`.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core import torch_private
from .._core.capture import is_known
from .._core.precision import without_autocast
from ..edges import edge_aggregate, edge_dot
from ..grouping.operands import GraphOperands
from .call import Call
from .checks import check_shapes
from .inputs import Results


class EdgeMatrix(NamedTuple):
    """A weight and a bias, or a module that does more than apply those, and so must be called."""

    weight: Any = None
    bias: Tensor | None = None
    module: torch.nn.Module | None = None

    @staticmethod
    def of(given: Any) -> "EdgeMatrix":
        if not isinstance(given, torch.nn.Module):
            return EdgeMatrix(weight=given)
        if type(given) is torch.nn.Linear and torch_private.is_plain_module(given):
            return EdgeMatrix(weight=given.weight, bias=given.bias)
        return EdgeMatrix(module=given)

    def is_given(self) -> bool:
        return self.weight is not None or self.module is not None


class Operands(NamedTuple):
    """Checked, with the matrices' biases already added to `key` and `value`."""

    query: Tensor
    key: Tensor
    value: Tensor
    scale: float
    bias: Tensor | None
    edge_attr: Tensor
    to_key: EdgeMatrix
    to_value: EdgeMatrix

    def attend(self, call: Call, q: Tensor, **more: Any) -> Results:
        return call.attend(factor=self.scale, target=q, source=self.key, value=self.value, **more)


def attend_with_edge_matrices(call: Call, x: Operands) -> tuple[Tensor, Tensor]:
    """The result, and the weights."""
    (nodes, _, depth), (edges, features) = x.query.shape, x.edge_attr.shape
    must_be_called = x.to_key.module is not None or x.to_value.module is not None
    if must_be_called or is_known(edges * depth < nodes * features):
        return _at_the_edges(call, x)
    return _at_the_nodes(call, x)


def _at_the_nodes(call: Call, x: Operands) -> tuple[Tensor, Tensor]:
    query, heads = call.widened(x.query), x.query.shape[1]
    # A matrix's gradient sums over all nodes, and would take NaN from one that has no edges.
    is_unused = call.graph._by_target.is_empty(0 if call.self_loops else x.key.shape[0])
    edge_query = None
    if x.to_key.is_given():
        to_key = x.scale * call.widened(x.to_key.weight).unflatten(0, query.shape[1:])
        with without_autocast(query.device):
            edge_query = query.masked_fill(is_unused[:, None, None], 0).transpose(0, 1) @ to_key
    terms: Any = {"bias": x.bias, "edge_attr": x.edge_attr, "edge_query": edge_query}
    results = x.attend(call, query, **terms, sums_edges=x.to_value.is_given())
    if not x.to_value.is_given():
        return results.out, results.weights
    to_value = call.widened(x.to_value.weight).unflatten(0, (heads, x.value.shape[2]))
    with without_autocast(query.device):
        of_edges = (results.edge_sums @ to_value.mT).masked_fill_(is_unused[:, None], 0)
    return results.out + of_edges.transpose(0, 1), results.weights


def _at_the_edges(call: Call, x: Operands) -> tuple[Tensor, Tensor]:
    query, counts = call.widened(x.query), (x.key.shape[0], x.query.shape[0])
    graph = GraphOperands._make((*call.graph.tensors, *counts, call.self_loops))
    _, targets, is_replaced = graph.ends()
    features = x.edge_attr.masked_fill(is_replaced[:, None], 0) if call.self_loops else x.edge_attr
    own_rows = torch.arange(call.edge_rows, device=query.device)

    def project(name: str, matrix: EdgeMatrix, like: Tensor) -> Tensor:
        if matrix.module is None:
            with without_autocast(query.device):
                rows = call.widened(features) @ call.widened(matrix.weight).t()
        else:
            rows = call.widened(matrix.module(features))
            sizes = {"E": call.edge_rows, "H*D": like.shape[1] * like.shape[2]}
            check_shapes(call.op, [(f"{name}(edge_attr)", rows, "E H*D")], sizes)
        return rows.unflatten(1, like.shape[1:])

    bias, edge_keys = call.widened(x.bias), None
    if x.to_key.is_given():
        edge_keys = project("edge_to_key", x.to_key, x.key)
        dots = x.scale * edge_dot(query, edge_keys, own_rows, targets)
        bias = dots if bias is None else bias + dots
    results = x.attend(call, query, bias=bias, needs_weights=x.to_value.is_given())
    if not x.to_value.is_given():
        return results.out, results.weights
    is_shared = x.to_key.weight is x.to_value.weight and x.to_key.module is x.to_value.module
    edge_values: Any = edge_keys if is_shared else project("edge_to_value", x.to_value, x.value)
    weights = results.weights if call.dropout is None else results.weights * call.dropout
    of_edges = edge_aggregate(weights, edge_values, own_rows, targets, query.shape[0])
    return of_edges.add_(results.out), results.weights
