"""Reductions over groups of rows in plain PyTorch, with no host sync."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._core.precision import has_float64
from .checks import outside

_SHORT_SUM = 64


def along_rows(per_row: Tensor, like: Tensor) -> Tensor:
    return per_row.reshape(per_row.shape + (1,) * (like.dim() - 1))


def has_bad_boundary(ptr: Tensor, rows: int) -> Tensor:
    return (ptr[0] != 0) | (ptr[-1].long() != rows) | (ptr[1:] < ptr[:-1]).any()


def _run_starts(sorted_ids: Tensor) -> Tensor:
    """For each position, the first position that holds the same id."""
    return torch.searchsorted(sorted_ids, sorted_ids)


@dataclass(frozen=True)
class Groups:
    ids: Tensor  # For each row, an int64 below `count`.
    count: int
    bad: Tensor  # For each row, whether its results must be NaN.

    @staticmethod
    def by_index(index: Tensor, num_nodes: int | None) -> "Groups":
        index = index.long()
        bad = outside(index, num_nodes)
        if num_nodes is not None and num_nodes <= index.shape[0]:
            return Groups(index.masked_fill(bad, num_nodes), num_nodes + 1, bad)
        # Renumbering keeps the memory in step with the edges, however large the ids are.
        sorted_index, order = index.sort()
        ids = torch.zeros_like(order).scatter(0, order, _run_starts(sorted_index.contiguous()))
        return Groups(ids, index.shape[0], bad)

    @staticmethod
    def by_ptr(ptr: Tensor, rows: int) -> "Groups":
        ptr = ptr.long().contiguous()
        ids = torch.searchsorted(ptr, torch.arange(rows, device=ptr.device), right=True)
        return Groups(ids, ptr.shape[0] + 1, has_bad_boundary(ptr, rows).expand(rows))

    def maxima(self, values: Tensor) -> Tensor:
        """Each group's maximum, or -inf if it is empty."""
        ids = along_rows(self.ids, values).expand_as(values)
        return self._table(values, -torch.inf).scatter_reduce(0, ids, values, "amax")

    def spread_max(self, values: Tensor) -> Tensor:
        """Gives each row its group's maximum."""
        return self.maxima(values).index_select(0, self.ids)

    def spread_sum(self, values: Tensor) -> Tensor:
        """Gives each row its group's sum."""
        return self.sums(values).index_select(0, self.ids)

    def sums(self, values: Tensor) -> Tensor:
        """Each group's sum. A running float32 sum would drift in a large group."""
        if has_float64(values.device):
            ids, terms = self.ids, values.double()
        else:
            ids, terms = self._partial_sums(values)
        return self._table(terms).index_add(0, ids, terms).to(values.dtype)

    def poison_bad_rows(self, values: Tensor) -> Tensor:
        return values.masked_fill(along_rows(self.bad, values), torch.nan)

    def _table(self, like: Tensor, value: float = 0) -> Tensor:
        return like.new_full((self.count, *like.shape[1:]), value)

    def _partial_sums(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Ids and terms with the same group sums, but few nonzero terms in any group."""
        ids, order = self.ids.sort()
        terms = values.index_select(0, order)
        starts = _run_starts(ids)
        positions = torch.arange(ids.shape[0], device=ids.device)
        span = _SHORT_SUM
        while span < ids.shape[0]:
            targets = torch.maximum(starts, positions // span * span)
            terms = torch.zeros_like(terms).index_add(0, targets, terms)
            span *= _SHORT_SUM
        return ids, terms
