"""Checks of the graph operators' shapes and types."""

from torch import Tensor

from .._checks import (
    check_alike,
    check_boundaries,
    check_float,
    check_integer,
    check_same_device,
    shape_error,
)


def _check_rows(op: str, name: str, rows: Tensor) -> None:
    check_float(op, name, rows)
    if rows.dim() == 0:
        raise shape_error(op, name, rows, "at least one dimension")


def _check_index(op: str, index: Tensor, rows_name: str, rows: Tensor) -> None:
    check_integer(op, "index", index)
    if index.dim() != 1 or index.shape[0] != rows.shape[0]:
        raise shape_error(op, "index", index, f"[{rows.shape[0]}], an id for each row")
    check_same_device(op, "index", index, rows_name, rows)


def check_node_count(op: str, name: str, count: int | None, edges: int) -> None:
    if count is None:
        return
    if count < 0:
        raise ValueError(f"{op}: {name} is {count}, expected 0 or more")
    if count == 0 and edges > 0:
        raise ValueError(f"{op}: {name} is 0, expected 1 or more for {edges} edges")


def graph_softmax(src: Tensor, index: Tensor, num_nodes: int | None = None) -> None:
    op = "graph_softmax"
    _check_rows(op, "src", src)
    _check_index(op, index, "src", src)
    check_node_count(op, "num_nodes", num_nodes, src.shape[0])


def graph_softmax_grad(
    index: Tensor, softmax_out: Tensor, grad_output: Tensor, node_num: int | None = None
) -> None:
    op = "graph_softmax_grad"
    _check_rows(op, "softmax_out", softmax_out)
    check_alike(op, "grad_output", grad_output, "softmax_out", softmax_out)
    _check_index(op, index, "softmax_out", softmax_out)
    check_node_count(op, "node_num", node_num, softmax_out.shape[0])


def segment_softmax(src: Tensor, ptr: Tensor) -> None:
    op = "segment_softmax"
    _check_rows(op, "src", src)
    check_boundaries(op, "ptr", ptr, "src", src)


def segment_softmax_grad(ptr: Tensor, softmax_out: Tensor, grad_output: Tensor) -> None:
    op = "segment_softmax_grad"
    _check_rows(op, "softmax_out", softmax_out)
    check_alike(op, "grad_output", grad_output, "softmax_out", softmax_out)
    check_boundaries(op, "ptr", ptr, "softmax_out", softmax_out)
