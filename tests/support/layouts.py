"""Ways to hold the same values in memory, with poison in the gaps."""

import torch


def _poison(shape, like):
    return torch.full(shape, torch.nan if like.is_floating_point() else -1, dtype=like.dtype)


def offset(tensor):
    """Dense, but aligned to one element only."""
    return _poison((tensor.numel() + 2,), tensor)[1:-1].view(tensor.shape).copy_(tensor)


def transposed(tensor):
    reverse = tuple(reversed(range(tensor.dim())))
    return tensor.permute(reverse).contiguous().permute(reverse)


def every_other_row(tensor):
    return _poison((2 * len(tensor), *tensor.shape[1:]), tensor)[1::2].copy_(tensor)


def every_other_element(tensor):
    return _poison((*tensor.shape, 2), tensor)[..., 1].copy_(tensor)


LAYOUTS = (offset, transposed, every_other_row, every_other_element)
