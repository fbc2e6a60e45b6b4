"""Finds the rows in which a peer's top-p keeps whatever its unstable sort put first."""

import torch
from torch import Tensor

_MERGED_BY_A_DIVISION = 2.0**-22


def rows_cut_among_ties(logits: Tensor, filtered: Tensor) -> Tensor:
    """The rows that kept only one of two equal logits, or that hold NaN. It syncs a device."""
    is_kept = filtered > -torch.inf
    lowest_kept = logits.where(is_kept, torch.inf).amin(1).float()
    highest_dropped = logits.masked_fill(is_kept, -torch.inf).amax(1)
    is_clear = highest_dropped < lowest_kept - lowest_kept.abs() * _MERGED_BY_A_DIVISION
    return is_clear.logical_not().nonzero().flatten()
