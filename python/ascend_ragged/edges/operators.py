"""The edge operators are bilinear, and each one's derivatives are made of the two."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._core.registry import Operator
from . import checks, portable


class _Call(NamedTuple):
    """The arguments of `edge_aggregate`, or with no `nodes`, those of `edge_dot`."""

    first: Tensor
    rows: Tensor
    src: Tensor
    dst: Tensor
    nodes: int | None = None

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor | None, ...]:
        first, rows, src, dst, nodes = self
        weight, of_targets = (grad, first) if nodes is None else (first, grad)
        targets = first.shape[0] if nodes is None else None  # This picks the other operator.
        return (
            _either(grad, rows, src, dst, targets) if wanted[0] else None,
            edge_aggregate(weight, of_targets, dst, src, rows.shape[0]) if wanted[1] else None,
        )

    def jvp(self, tangents: Sequence[Tensor | None]) -> Tensor:
        pairs = (tangents[0], self.rows), (self.first, tangents[1])
        terms = [_either(a, b, *self[2:]) for a, b in pairs if a is not None and b is not None]
        return sum(terms[1:], terms[0])


def _either(a: Tensor, b: Tensor, src: Tensor, dst: Tensor, nodes: int | None) -> Tensor:
    return edge_dot(a, b, src, dst) if nodes is None else edge_aggregate(a, b, src, dst, nodes)


def _empty(a: Tensor, b: Tensor, *shape: int) -> Tensor:
    return b.new_empty(shape, dtype=torch.promote_types(a.dtype, b.dtype))


edge_aggregate = Operator(
    check=checks.edge_aggregate,
    check_values=checks.aggregate_ids,
    check_npu=checks.aggregate_on_npu,
    fake=lambda weight, value, src, dst, nodes: _empty(weight, value, nodes, *value.shape[1:]),
    portable=portable.edge_aggregate,
    differentiable=["weight", "value"],
    derivative=lambda _, *args: _Call(*args),
).define(
    "edge_aggregate(Tensor weight, Tensor value, Tensor src_index, Tensor dst_index, "
    "SymInt num_nodes) -> Tensor"
)

edge_dot = Operator(
    check=checks.edge_dot,
    check_values=checks.dot_ids,
    check_npu=checks.dot_on_npu,
    fake=lambda query, key, src, dst: _empty(query, key, src.shape[0], key.shape[1]),
    portable=portable.edge_dot,
    differentiable=["query", "key"],
    derivative=lambda _, *args: _Call(*args),
).define("edge_dot(Tensor query, Tensor key, Tensor src_index, Tensor dst_index) -> Tensor")
