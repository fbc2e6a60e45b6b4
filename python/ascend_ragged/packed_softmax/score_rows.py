"""The rows of packed attention scores in plain PyTorch, for lengths in a list or in a tensor."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._core.precision import summing_type
from ..grouping.groups import Groups


class ListedRows:
    """Lengths that the host knows make each sequence a dense block."""

    def __init__(self, lengths: Sequence[int], heads: int) -> None:
        self._lengths, self._heads = lengths, heads

    def spread_max(self, values: Tensor) -> Tensor:
        return self._spread(values, lambda block: block.amax(-1, keepdim=True))

    def spread_sum(self, values: Tensor) -> Tensor:
        wide = summing_type(values)
        return self._spread(values, lambda block: block.sum(-1, keepdim=True, dtype=wide))

    def above_diagonal(self, like: Tensor) -> Tensor:
        masks = (like.new_ones((n, n), dtype=torch.bool).triu(1) for n in self._lengths)
        return torch.cat([mask.flatten().repeat(self._heads) for mask in masks])

    def poison_bad_rows(self, values: Tensor) -> Tensor:
        return values

    def _spread(self, values: Tensor, reduce: Callable[[Tensor], Tensor]) -> Tensor:
        lengths = [n for n in self._lengths if n > 0]
        if not lengths:
            return values
        blocks = values.split([self._heads * n * n for n in lengths])
        totals = (
            reduce(b.reshape(-1, n)).expand(-1, n) for b, n in zip(blocks, lengths, strict=True)
        )
        return torch.cat([total.to(values.dtype).flatten() for total in totals])


class RunningRows:
    """Lengths on the device are turned into a row number for each element, without a sync."""

    def __init__(self, cu_seqlens: Tensor, heads: int, elements: int) -> None:
        sums = cu_seqlens.long()
        given = sums[1:] - sums[:-1]
        # Anything longer is wrong anyway, and its square might overflow.
        lengths = torch.nn.functional.pad(given.clamp(0, torch.sym_int(elements**0.5) + 1), (0, 1))
        sizes = lengths * lengths * min(heads, elements + 1)
        ends = sizes.cumsum(0)
        bad = (sums[0] != 0) | (sums[1:] < sums[:-1]).any() | (ends[-1] != elements)
        positions = torch.arange(elements, device=sums.device)
        sequence = torch.searchsorted(ends, positions, right=True).clamp(max=len(given))
        length = lengths[sequence].clamp(min=1)
        within = positions - (ends - sizes)[sequence]
        self._above_diagonal = within % length > within // length % length
        groups = Groups((positions - within % length).clamp(min=0), elements, bad.expand(elements))
        self.spread_max, self.spread_sum = groups.spread_max, groups.spread_sum
        self.poison_bad_rows = groups.poison_bad_rows

    def above_diagonal(self, like: Tensor) -> Tensor:
        return self._above_diagonal
