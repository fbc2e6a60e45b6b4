"""Finds the rows in which a peer's top-p keeps whatever its unstable sort put first."""

import torch
from torch import Tensor

_MERGED_BY_A_DIVISION = 2.0**-22


def rows_cut_among_ties(logits: Tensor, filtered: Tensor) -> Tensor:
    """The rows that kept only one of two equal logits, or that hold NaN. It syncs a device."""
    # -inf where a token is kept and +inf where it is dropped. Bool masks are slower on a CPU.
    side = (filtered + torch.finfo(filtered.dtype).max).mul_(-torch.inf)
    lowest_kept = torch.maximum(logits, side).amin(1).float()
    highest_dropped = torch.minimum(logits, side).amax(1)
    is_clear = highest_dropped < lowest_kept - lowest_kept.abs() * _MERGED_BY_A_DIVISION
    return is_clear.logical_not().nonzero().flatten()
