"""Checks of ids and boundaries."""

from torch import Tensor

from .._core.checks import check_float, check_integer, check_same_device, shape_error
from .._core.errors import IndexOutOfRangeError


def check_rows(op: str, name: str, rows: Tensor) -> None:
    check_float(op, name, rows)
    if rows.dim() == 0:
        raise shape_error(op, name, rows, "at least one dimension")


def check_reduction(op: str, reduce: str, known: tuple[str, ...]) -> None:
    if reduce not in known:
        others = ", ".join(map(repr, known[:-1]))
        raise ValueError(f"{op}: reduce is {reduce!r}, expected {others} or {known[-1]!r}")


def check_index(op: str, index: Tensor, rows_name: str, rows: Tensor) -> None:
    check_integer(op, "index", index)
    if index.dim() != 1 or index.shape[0] != rows.shape[0]:
        raise shape_error(op, "index", index, f"[{rows.shape[0]}], an id for each row")
    check_same_device(op, "index", index, rows_name, rows)


def check_ids(op: str, name: str, ids: Tensor) -> None:
    check_integer(op, name, ids)
    if ids.dim() != 1:
        raise shape_error(op, name, ids, "one dimension")


def check_node_count(op: str, name: str, count: int | None, edges: int) -> None:
    if count is None:
        return
    if count < 0:
        raise ValueError(f"{op}: {name} is {count}, expected 0 or more")
    if count == 0 and edges > 0:
        raise ValueError(f"{op}: {name} is 0, expected 1 or more for {edges} edges")


def check_npu_edges(op: str, name: str, index: Tensor) -> None:
    if (edges := index.shape[0]) >= 2**31:
        raise ValueError(f"{op}: {name} has {edges} edges, expected at most {2**31 - 1} on an NPU")


def check_boundaries(op: str, name: str, bounds: Tensor, other_name: str, other: Tensor) -> None:
    check_integer(op, name, bounds)
    if bounds.dim() != 1 or bounds.shape[0] == 0:
        raise shape_error(op, name, bounds, "one dimension with at least one boundary")
    check_same_device(op, name, bounds, other_name, other)


def outside(index: Tensor, count: int | None) -> Tensor:
    """Which ids are out of range."""
    index = index.long()
    return index < 0 if count is None else (index < 0) | (index >= count)


def check_id_values(op: str, name: str, index: Tensor, count_name: str, count: int | None) -> None:
    index = index.cpu()
    if len(bad := outside(index, count).nonzero()):
        at = int(bad[0])
        expected = "0 or more" if count is None else f"a value in [0, {count_name} = {count})"
        raise IndexOutOfRangeError(f"{op}: {name}[{at}] is {int(index[at])}, expected {expected}")


def check_boundary_values(op: str, name: str, bounds: Tensor, rows: int | None = None) -> None:
    """They start at 0, never fall, and end at `rows` if that is given."""
    bounds = bounds.cpu()
    if bounds[0] != 0:
        raise ValueError(f"{op}: {name}[0] is {int(bounds[0])}, expected 0")
    if len(falls := (bounds[1:] < bounds[:-1]).nonzero()):
        at = int(falls[0]) + 1
        raise ValueError(
            f"{op}: {name}[{at}] is {int(bounds[at])}, "
            f"expected at least {name}[{at - 1}] = {int(bounds[at - 1])}"
        )
    if rows is not None and (end := int(bounds[-1])) != rows:
        raise ValueError(
            f"{op}: {name}[{len(bounds) - 1}] is {end}, expected {rows}, the row count"
        )


def check_graph_fits(op: str, sizes: tuple[int, int], sources: int, targets: int) -> None:
    for side, found, count in (("sources", sizes[0], sources), ("targets", sizes[1], targets)):
        if found != count:
            raise ValueError(f"{op}: graph has {found} {side}, expected {count} like the features")
