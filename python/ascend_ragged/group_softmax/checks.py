"""Checks of a softmax over groups, or of its gradient where that is given."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._core.checks import check_alike, check_dtype, check_npu_float, check_same_device, shape_error
from ..grouping import checks, grouping_words


@dataclass(frozen=True)
class Names:
    """What one operator calls itself, its rows and its node count."""

    op: str
    rows: str
    nodes: str = "num_nodes"

    def _check_rows(self, rows: Tensor, gradient: Tensor | None) -> None:
        checks.check_rows(self.op, self.rows, rows)
        if gradient is not None:
            check_alike(self.op, "grad_output", gradient, self.rows, rows)

    def by_index(
        self,
        rows: Tensor,
        gradient: Tensor | None,
        index: Tensor,
        nodes: int | None,
        grouping: Tensor | None = None,
    ) -> None:
        self._check_rows(rows, gradient)
        checks.check_index(self.op, index, self.rows, rows)
        checks.check_node_count(self.op, self.nodes, nodes, rows.shape[0])
        if grouping is not None:
            check_dtype(self.op, "grouping", grouping, torch.int32)
            check_same_device(self.op, "grouping", grouping, self.rows, rows)
            if grouping.shape != (words := grouping_words(rows.shape[0]),):
                raise shape_error(self.op, "grouping", grouping, f"[{words}]")

    def by_ptr(self, rows: Tensor, gradient: Tensor | None, ptr: Tensor) -> None:
        self._check_rows(rows, gradient)
        checks.check_boundaries(self.op, "ptr", ptr, self.rows, rows)

    def ids(self, index: Tensor, nodes: int | None) -> None:
        checks.check_id_values(self.op, "index", index, self.nodes, nodes)

    def boundaries(self, ptr: Tensor, rows: Tensor) -> None:
        checks.check_boundary_values(self.op, "ptr", ptr, rows.shape[0])

    def npu(self, rows: Tensor, index: Tensor | None = None) -> None:
        check_npu_float(self.op, self.rows, rows)
        if rows.numel() * rows.element_size() >= 2**32 * max(rows.shape[0], 1):
            raise shape_error(self.op, self.rows, rows, "rows of under 4 GiB on an NPU")
        if index is not None:
            checks.check_npu_edges(self.op, "index", index)
