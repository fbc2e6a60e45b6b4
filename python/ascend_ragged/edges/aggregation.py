"""The operator behind `aggregate`, and the one for the gradient of its `x`.

Each edge has a share p of its target's row: 1 in a sum, and 1/n in a mean or among n ties. With a
gradient g, every derivative is one of the three of `sum(p * weight[e] * x[s] * g[t])`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.checks import check_alike, check_dtype, check_form, check_same_device, shape_error
from .._core.precision import widen
from .._core.registry import Operator, with_rows
from ..grouping.checks import check_ids, check_reduction, check_rows
from ..grouping.operands import GRAPH_SCHEMA, GraphOperands
from .checks import check_npu_rows
from .operators import edge_dot
from .portable import Messages, by_head

OP = "aggregate"
EXTREMES = ("max", "min")
_SCHEMA = f"Tensor? weight, {GRAPH_SCHEMA}, bool self_loops, str reduce"


class _Call(NamedTuple):
    """The arguments of either operator. `rows` is x for the first, and g for the second."""

    rows: Tensor
    weight: Tensor | None
    edge_index: Tensor | None
    by_target: Tensor
    target_ptr: Tensor
    by_source: Tensor | None
    source_ptr: Any
    self_loops: bool
    reduce: str
    x: Any = None  # These two show the gradient of an extreme which edges tie.
    out: Any = None
    is_gradient: bool = False

    def graph(self) -> GraphOperands:
        sources = self.source_ptr.shape[0] - 1 if self.is_gradient else self.rows.shape[0]
        return GraphOperands(*self[2:7], sources, self.target_ptr.shape[0] - 1, self.self_loops)

    def messages(self) -> Messages:
        graph = self.graph()
        counts = graph.sources, graph.targets
        return Messages(graph.ends(), counts, self.weight, self.reduce, self.x, self.out)

    def check(self) -> None:
        rows, weight = self.rows, self.weight
        check_rows(OP, "x", rows)
        check_reduction(OP, self.reduce, ("sum", "mean", *EXTREMES))
        for ptr in (self.target_ptr, self.source_ptr)[: 1 + self.is_gradient]:
            check_ids(OP, "graph", ptr)
            if ptr.shape[0] == 0:
                raise shape_error(OP, "graph", ptr, "at least one boundary")
        (graph := self.graph()).check(OP, rows)
        if weight is not None:
            check_dtype(OP, "weight", weight, rows.dtype)
            shapes = [(graph.edge_rows(),), (graph.edge_rows(), *rows.shape[1:2])]
            if weight.shape not in shapes:
                expected = " or ".join(str(list(shape)) for shape in shapes[: rows.dim()])
                loops = " and added loop" if self.self_loops else ""
                raise shape_error(OP, "weight", weight, f"{expected}, a row for each edge{loops}")
            if self.reduce in EXTREMES:  # Rounded to a half type, unequal messages would tie.
                check_dtype(OP, "x", rows, torch.promote_types(rows.dtype, torch.float32))
            check_same_device(OP, "weight", weight, "x", rows)
        if self.is_gradient:
            self._check_gradient(graph)

    def _check_gradient(self, graph: GraphOperands) -> None:
        grad = self.rows
        if grad.shape[0] != graph.targets:
            raise shape_error(OP, "grad", grad, f"{graph.targets} rows")
        if self.reduce in EXTREMES:
            check_alike(OP, "out", self.out, "grad", grad)
            shape = graph.sources, *grad.shape[1:]
            check_form(OP, "x", self.x, grad.dtype, shape, ("grad", grad))
        elif self.x is not None or self.out is not None:
            raise ValueError(f"{OP}: got x or out for the gradient of a sum, expected None")

    def to_sources(self, grad: Tensor) -> Tensor:
        return _aggregate_grad(grad, *self[1:5], *self.graph().grouped_by_source(), *self[7:11])

    def to_targets(self, x: Tensor) -> Tensor:
        if self.reduce in EXTREMES:
            return self.messages().to_targets(x)
        return aggregate(x, *self[1:9])

    def to_edges(self, grad: Tensor, x: Tensor) -> Tensor:
        assert self.weight is not None
        of_x = self._replace(rows=x, is_gradient=False)
        if self.reduce in EXTREMES:
            return of_x.messages().to_edges(grad, x)
        grad, (src, dst, is_replaced) = by_head(grad, self.weight), of_x.graph().ends()
        if self.reduce == "mean":
            ones = x.new_ones(x.shape[0], dtype=torch.float32)
            sizes = aggregate(ones, None, *self[2:8], "sum")
            grad = widen(grad) / sizes.clamp(min=1)[:, None, None]
        dots = edge_dot(grad, by_head(x, self.weight), src, dst)
        dots = dots.masked_fill(is_replaced[:, None], 0) if self.self_loops else dots
        return dots.reshape(self.weight.shape).to(x.dtype)

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor | None, ...]:
        to_rows = self.to_targets if self.is_gradient else self.to_sources
        pair = (self.rows, grad) if self.is_gradient else (grad, self.rows)
        return to_rows(grad) if wanted[0] else None, self.to_edges(*pair) if wanted[1] else None


def _derivative(out: Tensor, call: _Call) -> _Call:
    """Saves only what is needed, so that the caller may change the rest in place."""
    x, weight, edge_index = call[:3]
    ties = (x, out) if call.reduce in EXTREMES else (None, None)
    if weight is None or not weight.requires_grad:
        x, edge_index = x.new_empty((x.shape[0], 0)), None
    return _Call._make((x, weight, edge_index, *call[3:9], *ties, False))


_FORWARD = Operator(
    read=lambda *args: (_Call(*args),),
    check=_Call.check,
    check_values=lambda call: call.graph().check_ids(OP),
    raises_on_cpu=False,
    check_npu=lambda call: check_npu_rows(OP, "x", call.rows),
    fake=lambda call: with_rows(call.rows, call.graph().targets),
    portable=lambda call: call.messages().reduced(call.rows),
    differentiable=["x", "weight"],
    derivative=_derivative,
    has_jvp=False,
)
aggregate = replace(_FORWARD).define(f"_aggregate(Tensor x, {_SCHEMA}) -> Tensor")
_aggregate_grad = replace(
    _FORWARD,
    read=lambda *args: (_Call._make((*args, True)),),
    fake=lambda call: with_rows(call.rows, call.graph().sources),
    portable=lambda call: call.messages().to_sources(call.rows),
    differentiable=["grad", "weight"],
    derivative=lambda _, call: call,
).define(f"_aggregate_grad(Tensor grad, {_SCHEMA}, Tensor? x, Tensor? out) -> Tensor")
