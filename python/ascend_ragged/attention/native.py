"""Attention on the native kernels, which take rows of whole blocks of 8 numbers.

Edge features have kernels of their own. The others see them as a bias and a weight's gradient.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from .._core.registry import define_native
from . import portable
from .inputs import Gradients, Inputs, Results, Upstream

_OPERANDS = (
    "Tensor target, Tensor source, Tensor? value, Tensor? att, Tensor? bias, Tensor? edge_term, "
    "Tensor? keep, float factor"
)
_WALK = "Tensor slots, Tensor ptr, int edges, bool self_loops"
_attend = define_native(f"attend({_OPERANDS}, {_WALK}, bool return_weights) -> Tensor[]")
_attend_backward = define_native(
    f"attend_backward({_OPERANDS}, {_WALK}, Tensor by_source, Tensor source_ptr, Tensor out, "
    "Tensor shift, Tensor total, Tensor grad_out, Tensor? grad_weights, Tensor? weighted_grads) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)"
)
# Of features [E, C], weights [E, H] and a table [H, N, C], each of these gives one from the others.
_feature_dots = define_native(f"feature_dots(Tensor table, Tensor features, {_WALK}) -> Tensor")
_feature_sums = define_native(f"feature_sums(Tensor weights, Tensor features, {_WALK}) -> Tensor")
_spread_rows = define_native(f"spread_rows(Tensor[] weights, Tensor[] tables, {_WALK}) -> Tensor")

_BLOCK = 8
_NPU_ROW_FLOATS = 2040  # As kMostRowFloats in kernels/attention/launch.h.
# Where the heads are, if not in dimension 1.
_HEAD_DIM = {"att": 0, "edge_query": 0, "edge_sums": 0, "grad_sums": 0, "edge_attr": None}


def _whole_blocks(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _padded(rows: Any) -> Any:
    if rows is None or rows.shape[-1] % _BLOCK == 0:
        return rows
    return torch.nn.functional.pad(rows, (0, -rows.shape[-1] % _BLOCK))


def _cut(rows: Tensor, like: Tensor) -> Tensor:
    return rows if rows.shape[-1] == like.shape[-1] else rows[..., : like.shape[-1]].contiguous()


def _plus(a: Tensor | None, b: Tensor) -> Tensor:
    return b if a is None else b.add_(a)


def _after_dropout(x: Inputs, per_edge: Tensor) -> Tensor:
    return per_edge if x.dropout is None else per_edge * x.dropout


def _walk(x: Inputs) -> tuple[Any, ...]:
    return x.by_target, x.target_ptr, x.graph.edges, x.self_loops


def _operands(x: Inputs, features: Tensor | None) -> tuple[Any, ...]:
    ends = (x.target, x.source) if x.target.dim() == 2 else (_padded(x.target), _padded(x.source))
    bias = x.bias
    if x.edge_query is not None:
        bias = _plus(bias, _feature_dots(_padded(x.edge_query), features, *_walk(x)))
    return *ends, _padded(x.value), _padded(x.att), bias, _padded(x.edge_term), x.dropout, x.factor


def _forward(x: Inputs) -> Results:
    features = _padded(x.edge_attr)
    out, weights, shift, total = _attend(*_operands(x, features), *_walk(x), x.return_weights)
    sums = out.new_empty(0)
    if x.sums_edges and x.edge_attr is not None:
        sums = _cut(_feature_sums(_after_dropout(x, weights), features, *_walk(x)), x.edge_attr)
    return Results(_cut(out, x.messages), sums, weights, shift, total)


def _sum_by_target(x: Inputs, per_edge: Tensor) -> Tensor:
    ones = per_edge.new_ones((per_edge.shape[0], _BLOCK))
    return _feature_sums(per_edge, ones, *_walk(x))[..., 0].t()


def _operand_gradients(
    x: Inputs, upstream: Upstream, features: Tensor | None, grad_sums: Tensor | None
) -> tuple[Tensor, ...]:
    """A function of its own, so that its per-edge temporaries go before the large results come."""
    out, weights, shift, total, grad, _, of_weights, _ = upstream
    walk = _walk(x)
    if grad_sums is not None:
        of_weights = _plus(of_weights, _after_dropout(x, _feature_dots(grad_sums, features, *walk)))
    # The softmax's gradient needs each target's sum of these.
    weighted = None if of_weights is None else _sum_by_target(x, weights * of_weights)
    saved = _padded(out), shift, total, _padded(grad), of_weights, weighted
    return _attend_backward(*_operands(x, features), *walk, x.by_source, x.source_ptr, *saved)


def _backward(x: Inputs, upstream: Upstream) -> Gradients:
    features, grad_sums, walk = _padded(x.edge_attr), _padded(upstream.grad_sums), _walk(x)
    results = _operand_gradients(x, upstream, features, grad_sums)
    # Those of target, source, value, att, bias and edge_term.
    named = zip(Inputs._fields, x, results, strict=False)
    found = {name: _cut(result, like) for name, like, result in named if isinstance(like, Tensor)}
    if x.edge_attr is None:
        return found

    pairs = [] if grad_sums is None else [(_after_dropout(x, upstream.weights), grad_sums)]
    if x.edge_query is not None:
        of_scores = results[4]
        found["edge_query"] = _cut(_feature_sums(of_scores, features, *walk), x.edge_attr)
        pairs.append((of_scores, _padded(x.edge_query)))
    if upstream.wants_edge_attr and pairs:
        found["edge_attr"] = _cut(_spread_rows(*zip(*pairs, strict=True), *walk), x.edge_attr)
    elif upstream.wants_edge_attr:
        found["edge_attr"] = x.edge_attr.new_zeros(x.edge_attr.shape)
    return found


def _heads_at_a_time(x: Inputs) -> int:
    """How many the kernels can take in one call, or 0 for what they cannot do."""
    features = 1 if x.edge_attr is None else x.edge_attr.shape[1]
    if 0 in (*x.target.shape, *x.messages.shape, features):
        return 0
    heads = x.target.shape[1]
    if x.target.device.type != "npu":
        return heads
    # A node's row holds both its wide parts, and four numbers a head that are padded to blocks.
    wide = _whole_blocks(x.messages.shape[2]) + sum(map(_whole_blocks, x.target.shape[2:]))
    most = (_NPU_ROW_FLOATS - 4 * _BLOCK) // (wide + 4)
    return min(heads, most, _NPU_ROW_FLOATS // _whole_blocks(features))


def _head_ranges(x: Inputs, step: int, *others: Upstream) -> Iterator[list[Any]]:
    def part(name: str, value: Any, first: int) -> Any:
        dim = _HEAD_DIM.get(name, 1)
        if (
            isinstance(value, Tensor)
            and value.is_floating_point()
            and dim is not None
            and value.dim() > 1
        ):
            return value.narrow(dim, first, min(step, value.shape[dim] - first))
        return value

    for first in range(0, x.target.shape[1], step):
        tuples: list[Any] = [x, *others]
        yield [
            t._make(part(name, value, first) for name, value in t._asdict().items()) for t in tuples
        ]


def _joined(parts: list[Mapping[str, Tensor]]) -> Gradients:
    def join(name: str, pieces: list[Tensor]) -> Tensor:
        dim = _HEAD_DIM.get(name, 1)
        return (
            sum(pieces[1:], pieces[0])
            if dim is None or pieces[0].dim() == 1
            else torch.cat(pieces, dim)
        )

    return {name: join(name, [part[name] for part in parts]) for name in parts[0]}


def attend(x: Inputs) -> Results:
    if (step := _heads_at_a_time(x)) == 0:
        return portable.attend(x)
    if step == x.target.shape[1]:
        return _forward(x)
    return Results(**_joined([_forward(*part)._asdict() for part in _head_ranges(x, step)]))


def gradients(x: Inputs, upstream: Upstream) -> Gradients:
    if (step := _heads_at_a_time(x)) == 0:
        return portable.gradients(x, upstream)
    slots, ptr = x.graph.grouped_by_source()
    x = x._replace(by_source=slots, source_ptr=ptr)
    if step == x.target.shape[1]:
        return _backward(x, upstream)
    return _joined([_backward(*part) for part in _head_ranges(x, step, upstream)])
