"""Puts rows, or a graph's edges, in the order of their groups."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._core.checks import check_integer, check_npu_limit, extent, shape_error
from .._core.registry import Operator
from .checks import check_id_values, check_ids, check_node_count, check_npu_edges, outside

_INT32_END = 2**31


class Grouping(NamedTuple):
    """A graph's edges in the order of their groups. Each has a slot.

    A graph has one more slot for each node that is both a source and a target. This spare loop is
    the node's last slot, and is numbered after the edges.
    """

    slots: Tensor  # int32 [3, S]: each slot's group, the node at its far end, its edge's number.
    ptr: Tensor  # int32. Group i has the slots ptr[i] to ptr[i + 1].

    def group_count(self) -> int:  # torch 2.7 cannot compile a NamedTuple's property.
        return self.ptr.shape[0] - 1

    def is_empty(self, spare_loops: int) -> Tensor:
        """For each group. The first `spare_loops` groups end in a loop that does not count."""
        has_spare = torch.arange(self.group_count(), device=self.ptr.device) < spare_loops
        return self.ptr[1:] - self.ptr[:-1] == has_spare


def _portable_order(index: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    ids, order = index.long().sort(stable=True)
    ptr = torch.searchsorted(ids.contiguous(), torch.arange(groups + 1, device=index.device))
    bad = outside(index, groups).any()
    return order.masked_fill(bad, -1).to(index.dtype), ptr.masked_fill(bad, -1).to(index.dtype)


def _check_index(index: Tensor, num_nodes: int) -> None:
    op = "group_index"
    check_ids(op, "index", index)
    check_node_count(op, "num_nodes", num_nodes, index.shape[0])
    if extent([num_nodes]) >= 2**50:
        raise ValueError(f"{op}: num_nodes is {num_nodes}, expected under 2^50")
    if index.dtype is torch.int32 and extent(index.shape) >= _INT32_END:
        raise shape_error(op, "index", index, "under 2^31 ids for int32 results")


def _check_index_on_npu(index: Tensor, num_nodes: int) -> None:
    check_npu_edges("group_index", "index", index)
    check_npu_limit("group_index", "num_nodes", num_nodes, 2**30)


_group_index = Operator(
    check=_check_index,
    check_values=lambda index, n: check_id_values("group_index", "index", index, "num_nodes", n),
    check_npu=_check_index_on_npu,
    fake=lambda index, nodes: (index.new_empty(index.shape), index.new_empty(nodes + 1)),
    portable=_portable_order,
).define("group_index(Tensor index, SymInt num_nodes) -> (Tensor order, Tensor ptr)")


def group_index(index: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """Returns `index.argsort(stable=True)` and the groups' boundaries, in the type of `index`.

    Args:
        index: `[E]` int32 or int64 ids in `[0, num_nodes)`.
        num_nodes: The number of groups.
    """
    return _group_index(index, num_nodes)


def check_edge_index(op: str, edge_index: Tensor, sources: int, targets: int) -> None:
    check_integer(op, "edge_index", edge_index)
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise shape_error(op, "edge_index", edge_index, "[2, E]")
    edges = edge_index.shape[1]
    for count in (sources, targets):
        check_node_count(op, "num_nodes", count, edges)
    if isinstance(edges + sources + targets, int) and edges + max(sources, targets) >= _INT32_END:
        raise ValueError(
            f"{op}: there are {edges} edges and {max(sources, targets)} nodes, "
            "expected under 2^31 in all"
        )


def check_edge_ends(op: str, edge_index: Tensor, sources: int, targets: int) -> None:
    check_id_values(op, "edge_index[0]", edge_index[0], "sources", sources)
    check_id_values(op, "edge_index[1]", edge_index[1], "targets", targets)


def spare_loops(sources: int, targets: int) -> int:
    return (min if type(sources) is type(targets) is int else torch.sym_min)(sources, targets)


def with_loops(edge_index: Tensor, sources: int, targets: int) -> Tensor:
    most = sources if torch.jit.is_tracing() else torch.sym_min(sources, targets)
    loops = torch.arange(most, device=edge_index.device)[:targets]
    return torch.cat([edge_index.long(), loops.expand(2, -1)], 1)


def _portable_slots(
    edge_index: Tensor, sources: int, targets: int, by_source: bool
) -> tuple[Tensor, Tensor]:
    ends = with_loops(edge_index, sources, targets)
    ends = ends if by_source else ends.flip(0)
    order, ptr = _portable_order(ends[0], sources if by_source else targets)
    slots = torch.cat([ends[:, order].clamp(-_INT32_END, _INT32_END - 1), order[None]])
    return slots.masked_fill(order < 0, -1).int(), ptr.int()


def _fake_slots(ends: Tensor, sources: int, targets: int, by_source: bool) -> tuple[Tensor, ...]:
    slots = ends.shape[1] + torch.sym_min(sources, targets)
    shapes = (3, slots), ((sources if by_source else targets) + 1,)
    return tuple(ends.new_empty(shape, dtype=torch.int32) for shape in shapes)


_order_edges = Operator(
    check=lambda *args: check_edge_index("Graph", *args[:3]),
    check_values=lambda *args: check_edge_ends("Graph", *args[:3]),
    check_npu=lambda _, *args: check_npu_limit("Graph", "num_nodes", max(args[:2]), 2**30),
    fake=_fake_slots,
    portable=_portable_slots,
).define(
    "_order_edges(Tensor edge_index, SymInt sources, SymInt targets, bool by_source) "
    "-> (Tensor slots, Tensor ptr)"
)


def group_edges(edge_index: Tensor, sources: int, targets: int, *, by_source: bool) -> Grouping:
    return Grouping(*_order_edges(edge_index, sources, targets, by_source))
