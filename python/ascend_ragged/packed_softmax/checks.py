"""Checks of a softmax over packed scores, or of its gradient."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from .._core.checks import check_alike, check_float, check_npu_float, read_integers, shape_error
from ..grouping.checks import check_boundaries, check_boundary_values


@dataclass(frozen=True)
class Names:
    """What one operator calls itself and its scores."""

    op: str
    scores: str

    def check(
        self,
        x: Tensor,
        y_grad: Tensor | None,
        lengths: Sequence[int] | Tensor,
        heads: int,
        scale: float,
    ) -> None:
        op = self.op
        check_float(op, self.scores, x)
        if x.dim() != 1:
            raise shape_error(op, self.scores, x, "one dimension")
        if heads < 1:
            raise ValueError(f"{op}: head_num is {heads}, expected 1 or more")
        if not math.isfinite(scale):
            raise ValueError(f"{op}: scale is {scale}, expected a finite number")
        if isinstance(lengths, Tensor):
            check_boundaries(op, "cu_seqlens", lengths, self.scores, x)
        else:
            self._check_lengths(x, lengths, heads)
        if y_grad is not None:
            check_alike(op, "y_grad", y_grad, self.scores, x)

    def values(self, x: Tensor, lengths: Sequence[int] | Tensor, heads: int) -> None:
        if isinstance(lengths, Tensor):
            check_boundary_values(self.op, "cu_seqlens", lengths)
            self._check_lengths(x, read_integers(lengths.cpu().diff()), heads)

    def npu(self, x: Tensor, *_: object) -> None:
        check_npu_float(self.op, self.scores, x)

    def _check_lengths(self, x: Tensor, lengths: Sequence[int], heads: int) -> None:
        squares = 0
        for i, length in enumerate(lengths):
            if length < 0:
                raise ValueError(f"{self.op}: q_seq_len[{i}] is {length}, expected 0 or more")
            squares += length * length
        if x.numel() != (total := heads * squares):
            expected = "2^63 or more" if isinstance(total, int) and total >= 2**63 else total
            raise ValueError(
                f"{self.op}: {self.scores} has {x.numel()} elements, expected {expected}, "
                "head_num times the sum of the squared lengths"
            )
