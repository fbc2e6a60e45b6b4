"""The edge operators are bilinear, and each one's derivatives are made of the two."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._core.registry import Operator
from . import checks, portable


def _bilinear_jvp(
    op: Callable[..., Tensor], a: Tensor, b: Tensor, da: Tensor | None, db: Tensor | None
) -> Tensor:
    if db is None:
        return op(da, b)
    return op(a, db) if da is None else op(a, db) + op(da, b)


class _Aggregate(NamedTuple):
    weight: Tensor
    value: Tensor
    src: Tensor
    dst: Tensor
    nodes: int

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, value, src, dst, _ = self
        return (
            edge_dot(grad, value, src, dst) if wanted[0] else None,
            edge_aggregate(weight, grad, dst, src, value.shape[0]) if wanted[1] else None,
        )

    def jvp(self, tangents: Sequence[Tensor | None]) -> Tensor:
        weight, value, src, dst, nodes = self
        return _bilinear_jvp(
            lambda w, v: edge_aggregate(w, v, src, dst, nodes), weight, value, *tangents
        )


class _Dot(NamedTuple):
    query: Tensor
    key: Tensor
    src: Tensor
    dst: Tensor

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor | None, ...]:
        query, key, src, dst = self
        return (
            edge_aggregate(grad, key, src, dst, query.shape[0]) if wanted[0] else None,
            edge_aggregate(grad, query, dst, src, key.shape[0]) if wanted[1] else None,
        )

    def jvp(self, tangents: Sequence[Tensor | None]) -> Tensor:
        query, key, src, dst = self
        return _bilinear_jvp(lambda q, k: edge_dot(q, k, src, dst), query, key, *tangents)


def _empty(a: Tensor, b: Tensor, *shape: int) -> Tensor:
    return b.new_empty(shape, dtype=torch.promote_types(a.dtype, b.dtype))


edge_aggregate = Operator(
    check=checks.edge_aggregate,
    check_values=checks.aggregate_ids,
    check_npu=checks.aggregate_on_npu,
    fake=lambda weight, value, src, dst, nodes: _empty(weight, value, nodes, *value.shape[1:]),
    portable=portable.edge_aggregate,
    differentiable=["weight", "value"],
    derivative=lambda _, *args: _Aggregate(*args),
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
    derivative=lambda _, *args: _Dot(*args),
).define("edge_dot(Tensor query, Tensor key, Tensor src_index, Tensor dst_index) -> Tensor")
