"""A Graph as an operator receives it: as plain tensors, which a caller could have made up."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._core.checks import check_form, check_same_device, check_tensor, shape_error
from .checks import outside
from .order import Grouping, check_edge_ends, check_edge_index, group_edges, spare_loops, with_loops

GRAPH_SCHEMA = (
    "Tensor? edge_index, Tensor by_target, Tensor target_ptr, Tensor? by_source, Tensor? source_ptr"
)


class GraphOperands(NamedTuple):
    # Backward passes do without the index, which may be the caller's own, and have changed since.
    edge_index: Tensor | None
    by_target: Tensor  # This and the next are one Grouping, and the two after them the other.
    target_ptr: Tensor
    by_source: Tensor | None
    source_ptr: Tensor | None
    sources: int
    targets: int
    self_loops: bool

    def edges(self) -> int:
        if self.edge_index is not None:
            return self.edge_index.shape[1]
        return self.by_target.shape[1] - spare_loops(self.sources, self.targets)

    def edge_rows(self) -> int:
        """Of each tensor that has a row for each edge."""
        return self.by_target.shape[1] if self.self_loops else self.edges()

    def given_edges(self) -> Tensor:
        """If the graph was built with a target out of range, every id is -1."""
        if self.edge_index is not None:
            return self.edge_index
        numbers = self.by_target[2].long().clamp(0, self.by_target.shape[1] - 1)
        ends = self.by_target[:2].flip(0)
        return torch.full_like(ends, -1).index_copy(1, numbers, ends)[:, : self.edges()]

    def grouped_by_source(self) -> Grouping:
        """A program that was exported without gradients lacks this one."""
        if self.by_source is None or self.source_ptr is None:
            return group_edges(self.given_edges(), self.sources, self.targets, by_source=True)
        return Grouping(self.by_source, self.source_ptr)

    def ends(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's source and target, and whether it is a loop that an added one replaces."""
        index = self.given_edges()
        src, dst = with_loops(index, self.sources, self.targets) if self.self_loops else index
        is_given = torch.arange(src.shape[0], device=src.device) < self.edges()
        return src, dst, is_given & (src == dst) & self.self_loops

    def check(self, op: str, features: Tensor) -> None:
        edge_index, by_target, target_ptr, by_source, source_ptr, sources, targets, _ = self
        beside = "the features", features
        if edge_index is not None:
            check_edge_index(op, edge_index, sources, targets)
            check_same_device(op, "graph", edge_index, *beside)
        else:
            check_tensor(op, "graph", by_target)
            if by_target.dim() != 2 or self.edges() < 0:
                raise shape_error(op, "graph", by_target, "[3, E + min(M, N)]")
            if 0 in (sources, targets) and self.edges() > 0:
                raise shape_error(op, "graph", by_target, "[3, 0] where a side has no nodes")
        slots = 3, self.edges() + spare_loops(sources, targets)
        check_form(op, "graph", by_target, torch.int32, slots, beside)
        check_form(op, "graph", target_ptr, torch.int32, (targets + 1,), beside)
        if by_source is not None or source_ptr is not None:
            check_form(op, "graph", by_source, torch.int32, slots, beside)
            check_form(op, "graph", source_ptr, torch.int32, (sources + 1,), beside)

    def check_ids(self, op: str) -> None:
        check_edge_ends(op, self.given_edges(), self.sources, self.targets)


def safe_ids(index: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The ids with 0 in place of those out of range, and which those are."""
    bad = outside(index, count)
    return index.long().masked_fill(bad, 0), bad
