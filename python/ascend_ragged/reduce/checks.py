"""Checks of the reductions and their gradient."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.checks import (
    check_alike,
    check_dtype,
    check_form,
    check_npu_float,
    check_npu_limit,
    check_same_device,
    extent,
    shape_error,
)
from ..grouping import checks, grouping_words

REDUCTIONS = ("sum", "mean", "max", "min", "logsumexp")
WEIGHING_ROWS = REDUCTIONS[2:]  # Their gradients depend on the rows and the result.


class Shares(NamedTuple):
    """The arguments of the gradient's operator after the first. They tell each row's share."""

    groups: Tensor  # The index, or the boundaries if `rows` is given.
    rows: int | None
    src: Tensor | None
    out: Tensor | None
    reduce: str
    slots: Any  # This and the next as in `grouped_reduce`, if that was the forward pass.
    ptr: Any
    nodes: Any = None  # No argument: the derivatives add it.

    def row_count(self) -> int:
        return self.groups.shape[0] if self.rows is None else self.rows


def _check_rows(op: str, name: str, rows: Tensor, reduce: str) -> None:
    checks.check_rows(op, name, rows)
    checks.check_reduction(op, reduce, REDUCTIONS)


def _check_result(op: str, rows: int, like: Tensor) -> None:
    if extent(shape := [rows, *like.shape[1:]]) >= 2**50:
        raise ValueError(
            f"{op}: the result has shape {shape}, "
            "expected nonzero sizes that multiply to under 2^50"
        )


def _check_grouping(op: str, index: Tensor, groups: int, slots: Tensor, ptr: Tensor | None) -> None:
    rows, beside = index.shape[0], ("index", index)
    if ptr is None:
        return check_form(op, "slots", slots, torch.int32, (grouping_words(rows),), beside)
    check_form(op, "ptr", ptr, torch.int32, (groups + 1,), beside)
    check_dtype(op, "slots", slots, torch.int32)
    check_same_device(op, "slots", slots, *beside)
    if slots.dim() != 2 or slots.shape[0] != 3 or not 0 <= slots.shape[1] - rows <= groups:
        raise shape_error(op, "slots", slots, f"those of a Graph with {rows} edges")


def by_index(src: Tensor, index: Tensor, nodes: int, reduce: str, *grouping: Tensor) -> None:
    op = "graph_reduce"
    _check_rows(op, "src", src, reduce)
    checks.check_index(op, index, "src", src)
    checks.check_node_count(op, "num_nodes", nodes, src.shape[0])
    _check_result(op, nodes, src)
    if grouping:
        _check_grouping(op, index, nodes, *grouping)


def by_ptr(src: Tensor, ptr: Tensor, reduce: str) -> None:
    op = "segment_reduce"
    _check_rows(op, "src", src, reduce)
    checks.check_boundaries(op, "ptr", ptr, "src", src)
    _check_result(op, ptr.shape[0] - 1, src)


def gradient(grad: Tensor, shares: Shares) -> None:
    op, (groups, rows, src, out, reduce, slots, ptr, _) = "reduce_grad", shares
    _check_rows(op, "grad", grad, reduce)
    checks.check_ids(op, "groups", groups)
    check_same_device(op, "groups", groups, "grad", grad)
    if slots is not None or ptr is not None:
        if rows is not None:
            raise ValueError(f"{op}: got rows and a grouping, expected one of them")
        _check_grouping(op, groups, grad.shape[0], slots, ptr)
    if rows is None:
        rows = groups.shape[0]
        checks.check_node_count(op, "len(grad)", grad.shape[0], rows)
    else:
        checks.check_node_count(op, "rows", rows, 0)
        if groups.shape[0] != grad.shape[0] + 1:
            raise shape_error(op, "groups", groups, f"[{grad.shape[0] + 1}]")
    _check_result(op, rows, grad)
    for name, given in (("src", src), ("out", out)):
        if (given is None) == (reduce in WEIGHING_ROWS):
            found, expected = ("None", "a tensor") if given is None else ("a tensor", "None")
            raise ValueError(f"{op}: {name} is {found}, expected {expected} for {reduce!r}")
    if src is not None and out is not None:
        check_alike(op, "out", out, "grad", grad)
        check_form(op, "src", src, grad.dtype, (rows, *grad.shape[1:]), ("grad", grad))


def on_npu(op: str, name: str, like: Tensor, rows: int, groups: int) -> None:
    check_npu_float(op, name, like)
    check_npu_limit(op, "the number of rows", rows, 2**31 - 1)
    check_npu_limit(op, "the number of groups", groups, 2**30)
    check_npu_limit(op, "the number of columns", math.prod(like.shape[1:]), 2**30 - 1)
