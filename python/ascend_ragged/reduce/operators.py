"""The schemas of the reductions, and their derivatives.

Each row has a share p of its group's gradient: 1 in a sum, 1/n in a mean or among n ties, and its
softmax in a log-sum-exp. Only that last share changes with the rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .._core.precision import widen
from .._core.registry import Function, Operator, with_rows
from ..grouping import group
from ..grouping.checks import check_boundary_values, check_id_values
from . import checks, portable
from .checks import Shares, on_npu


def _share_of(values: Tensor, shares: Tensor) -> Tensor:
    """A row with no share gives 0, even of NaN or an infinity."""
    return shares * values.where((shares != 0) | values.isfinite(), 0)


class _Reduction(Shares):
    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (_reduce_grad(grad, *self[:-1]),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        return self.weighted_sums(widen(tangents[0])).to(tangents[0].dtype)

    def spread(self, grad: Tensor) -> Tensor:
        """p * grad, in the wide type."""
        src, out = (t if t is None else widen(t) for t in (self.src, self.out))
        return _reduce_grad(widen(grad), self.groups, self.rows, src, out, *self[4:7])

    def weighted_sums(self, values: Tensor) -> Tensor:
        """Each group's sum of p * values."""
        reduce = self.reduce
        if self.out is not None:
            values, reduce = _share_of(values, self.spread(torch.ones_like(self.out))), "sum"
        if self.slots is not None:
            return grouped_reduce(values, self.groups, self.nodes, reduce, self.slots, self.ptr)
        if self.rows is None:
            return graph_reduce(values, self.groups, self.nodes, reduce)
        return segment_reduce(values, self.groups, reduce)

    def curvature(self, grad: Tensor, change: Tensor) -> Tensor:
        """How p * grad changes with the rows, in a log-sum-exp. It is its own transpose."""
        return _share_of(change, self.spread(grad)) - self.spread(grad * self.weighted_sums(change))


def _reduction(
    out: Tensor, src: Tensor, groups: Tensor, rows: int | None, reduce: str, *grouping: Tensor
) -> _Reduction:
    saved = (src, out) if reduce in checks.WEIGHING_ROWS else (None, None)
    slots, ptr = grouping or (None, None)
    return _Reduction._make((groups, rows, *saved, reduce, slots, ptr, out.shape[0]))


class _Gradient(tuple[Any, ...]):
    """The arguments of the gradient's operator."""

    def _parts(self) -> tuple[Tensor, _Reduction]:
        return self[0], _Reduction._make((*self[1:-1], self[0].shape[0]))

    def backward(self, wanted: Sequence[bool], change: Tensor) -> tuple[Tensor | None, ...]:
        (grad, reduction), wide = self._parts(), widen(change)
        of_grad = reduction.weighted_sums(wide) if wanted[0] else None
        curves = wanted[1] and reduction.reduce == "logsumexp"
        of_src = reduction.curvature(grad, wide) if curves else None
        return tuple(None if d is None else d.to(change.dtype) for d in (of_grad, of_src))

    def jvp(self, tangents: Sequence[Tensor | None]) -> Tensor:
        (grad, reduction), (of_grad, of_src) = self._parts(), tangents
        change = reduction.spread(torch.zeros_like(grad) if of_grad is None else of_grad)
        if of_src is not None and reduction.reduce == "logsumexp":
            change = change + reduction.curvature(grad, widen(of_src))
        return change.to(grad.dtype)


# Stored torch.export programs call `graph_reduce` with these.
_FORMER_NAMES = {"max_into_zeros": "max", "min_into_zeros": "min"}


def _native(*args: Any) -> Tensor:
    return torch.ops.ascend_ragged_native.graph_reduce.default(*args)


_BY_INDEX = Operator(
    check=checks.by_index,
    check_values=lambda src, index, nodes, *_: check_id_values(
        "graph_reduce", "index", index, "num_nodes", nodes
    ),
    check_npu=lambda src, index, nodes, *_: on_npu("graph_reduce", "src", src, len(src), nodes),
    fake=lambda src, index, nodes, *_: with_rows(src, nodes),
    portable=lambda src, index, nodes, how, *_: portable.reduce(src, index, None, nodes, how),
    differentiable=["src"],
    derivative=lambda out, src, index, _, *rest: _reduction(out, src, index, None, *rest),
)
_ARGUMENTS = "Tensor src, Tensor index, SymInt num_nodes, str reduce"


def _grouping_once(src: Tensor, index: Tensor, nodes: int, reduce: str) -> Tensor | None:
    """The gradient of a sum needs no grouping."""
    if reduce == "sum":
        return None
    return grouped_reduce(src, index, nodes, reduce, group(index, nodes), None)


graph_reduce = replace(
    _BY_INDEX,
    read=lambda src, index, nodes, reduce: (src, index, nodes, _FORMER_NAMES.get(reduce, reduce)),
    on_cpu=_native,
    on_npu=_native,
    training_on_npu=_grouping_once,
).define(f"graph_reduce({_ARGUMENTS}) -> Tensor")

# Also takes the Grouping of a Graph whose targets the index lists, or with no `ptr`, what `group`
# made of the index.
grouped_reduce: Function = replace(_BY_INDEX, raises_on_cpu=False).define(
    f"_grouped_reduce({_ARGUMENTS}, Tensor slots, Tensor? ptr) -> Tensor"
)

segment_reduce = Operator(
    check=checks.by_ptr,
    check_values=lambda src, ptr, _: check_boundary_values("segment_reduce", "ptr", ptr, len(src)),
    check_npu=lambda src, ptr, _: on_npu("segment_reduce", "src", src, len(src), len(ptr) - 1),
    fake=lambda src, ptr, _: with_rows(src, ptr.shape[0] - 1),
    portable=lambda src, ptr, reduce: portable.reduce(
        src, ptr, src.shape[0], ptr.shape[0] - 1, reduce
    ),
    differentiable=["src"],
    derivative=lambda out, src, ptr, reduce: _reduction(out, src, ptr, src.shape[0], reduce),
).define("segment_reduce(Tensor src, Tensor ptr, str reduce) -> Tensor")


def _check_groups(grad: Tensor, of: Shares) -> None:
    if of.rows is None:
        check_id_values("reduce_grad", "groups", of.groups, "len(grad)", len(grad))
    else:
        check_boundary_values("reduce_grad", "groups", of.groups, of.rows)


# Any `out` near the true result gives the same shares, so it has no derivative.
_reduce_grad = Operator(
    read=lambda grad, *rest: (grad, Shares(*rest)),
    check=checks.gradient,
    check_values=_check_groups,
    check_npu=lambda grad, of: on_npu("reduce_grad", "grad", grad, of.row_count(), len(grad)),
    fake=lambda grad, of: with_rows(grad, of.row_count()),
    portable=portable.gradient,
    differentiable=["grad", "src"],
    derivative=lambda _, grad, of: _Gradient((grad, *of)),
).define(
    "_reduce_grad(Tensor grad, Tensor groups, SymInt? rows, Tensor? src, Tensor? out, "
    "str reduce, Tensor? slots=None, Tensor? ptr=None) -> Tensor"
)
