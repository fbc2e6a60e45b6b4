"""Attention on the native kernels.

Edge features have kernels of their own. Their products with `edge_query` are added to the bias,
and the gradient of their sums is added to that of the weights, so the main kernels never see them.
"""

from contextlib import suppress
from functools import partial
from typing import Any

from torch import Tensor

from .._core.registry import Function, define_native
from . import portable
from .inputs import Gradients, Inputs, Results, Upstream

_OPERANDS = (
    "Tensor target, Tensor source, Tensor? value, Tensor? att, Tensor? bias, Tensor? edge_term, "
    "Tensor? dropout, float scale_or_slope"
)
_WALK = "Tensor slots, Tensor ptr, int edges, bool self_loops"
_attend = define_native(f"attend({_OPERANDS}, {_WALK}, bool return_weights) -> Tensor[]")
_attend_backward = define_native(
    f"attend_backward({_OPERANDS}, {_WALK}, Tensor by_source, Tensor source_ptr, Tensor out, "
    "Tensor shift, Tensor total, Tensor grad_out, Tensor? grad_weights, Tensor? weighted_grads) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)"
)
# For an edge e into t: dots[e, h] = table[h, t] . features[e]
_feature_dots = define_native(f"feature_dots(Tensor table, Tensor features, {_WALK}) -> Tensor")
# sums[h, t] = the sum over t's edges of weights[e, h] * features[e]
_feature_sums = define_native(f"feature_sums(Tensor weights, Tensor features, {_WALK}) -> Tensor")
# rows[e] = the sum over the heads, and over the pairs given, of weights[e, h] * table[h, t]
_spread_rows = define_native(f"spread_rows(Tensor[] weights, Tensor[] tables, {_WALK}) -> Tensor")


def _plus(a: Tensor | None, b: Tensor) -> Tensor:
    return b if a is None else b.add_(a)


def _after_dropout(x: Inputs, per_edge: Tensor) -> Tensor:
    return per_edge if x.dropout is None else per_edge * x.dropout


def _walk(x: Inputs) -> tuple[Any, ...]:
    return x.by_target, x.target_ptr, x.graph.edges(), x.self_loops


def _operands(x: Inputs) -> tuple[Any, ...]:
    bias = x.bias
    if x.edge_query is not None:
        bias = _plus(bias, _feature_dots(x.edge_query, x.edge_attr, *_walk(x)))
    return x.target, x.source, x.value, x.att, bias, x.edge_term, x.dropout, x.factor


def _forward(x: Inputs) -> Results:
    out, weights, shift, total = _attend(*_operands(x), *_walk(x), x.return_weights)
    sums = out.new_empty(0)
    if x.sums_edges:
        sums = _feature_sums(_after_dropout(x, weights), x.edge_attr, *_walk(x))
    return Results(out, sums, weights, shift, total)


def _operand_gradients(x: Inputs, upstream: Upstream) -> tuple[Tensor, ...]:
    """A function of its own, so that its per-edge temporaries go before the large results come."""
    out, weights, shift, total, grad, grad_sums, of_weights, _ = upstream
    walk, weighted = _walk(x), None
    if grad_sums is not None:
        dots = _feature_dots(grad_sums, x.edge_attr, *walk)
        of_weights = _plus(of_weights, _after_dropout(x, dots))
        del dots
    if of_weights is not None:  # The softmax's gradient needs each target's sum of these products.
        ones = weights.new_ones(()).expand(weights.shape[0], 1)
        weighted = _feature_sums(weights * of_weights, ones, *walk)[..., 0].t()
    saved = out, shift, total, grad, of_weights, weighted
    return _attend_backward(*_operands(x), *walk, *x.graph.grouped_by_source(), *saved)


def _backward(x: Inputs, upstream: Upstream) -> Gradients:
    # Those of target, source, value, att, bias and edge_term.
    found = dict(zip(Inputs._fields, _operand_gradients(x, upstream), strict=False))
    if x.edge_attr is None:
        return found

    pairs = []
    if upstream.grad_sums is not None:
        pairs.append((_after_dropout(x, upstream.weights), upstream.grad_sums))
    if x.edge_query is not None:
        found["edge_query"] = _feature_sums(found["bias"], x.edge_attr, *_walk(x))
        pairs.append((found["bias"], x.edge_query))
    if upstream.wants_edge_attr and pairs:
        found["edge_attr"] = _spread_rows(*zip(*pairs, strict=True), *_walk(x))
    elif upstream.wants_edge_attr:
        found["edge_attr"] = x.edge_attr.new_zeros(x.edge_attr.shape)
    return found


def _or_portably(native: Function, form: Function, x: Inputs, *rest: Any) -> Any:
    edge_columns = 1 if x.edge_attr is None else x.edge_attr.shape[1]
    if 0 not in (*x.target.shape, *x.messages.shape, edge_columns):
        with suppress(NotImplementedError):  # A head is too wide for the backend.
            return native(x, *rest)
    return form(x, *rest)


attend = partial(_or_portably, _forward, portable.attend)
gradients = partial(_or_portably, _backward, portable.gradients)
