"""Finds the tokens that an attention mask keeps: those where it, or `unused_mask`, is not zero."""

import torch
from torch import Tensor

from .._core.checks import check_same_device, check_tensor, read_integers, shape_error
from .._core.registry import Operator

_OP = "unpad_input"


def _check_masks(mask: Tensor, unused: Tensor | None) -> None:
    check_tensor(_OP, "attention_mask", mask)
    # cu_seqlens is int32.
    if mask.dim() != 2 or (isinstance(mask.numel(), int) and mask.numel() >= 2**31):
        raise shape_error(_OP, "attention_mask", mask, "[batch, seqlen] with under 2^31 elements")
    if unused is not None:
        check_tensor(_OP, "unused_mask", unused)
        if unused.shape != mask.shape:
            raise shape_error(_OP, "unused_mask", unused, f"{list(mask.shape)} like attention_mask")
        check_same_device(_OP, "unused_mask", unused, "attention_mask", mask)


def _check_layout(mask: Tensor, unused: Tensor | None, total: int, longest: int) -> None:
    _check_masks(mask, unused)
    if isinstance(total, int) and not 0 <= total <= mask.numel():
        raise ValueError(f"{_OP}: total_tokens is {total}, expected a value in [0, {mask.numel()}]")
    if isinstance(longest, int) and longest < 0:
        raise ValueError(f"{_OP}: max_seqlen is {longest}, expected 0 or more")


def _kept(mask: Tensor, unused: Tensor | None) -> Tensor:
    return mask.bool() if unused is None else mask.bool() | unused.bool()


def _portable_sizes(mask: Tensor, unused: Tensor | None) -> Tensor:
    lengths = torch.nn.functional.pad(_kept(mask, unused).sum(1), (1, 0))
    return torch.stack([lengths.sum(), lengths.max()])


def _check_sizes(mask: Tensor, unused: Tensor | None, total: int, longest: int) -> None:
    found_total, found_longest = read_integers(mask_sizes(mask, unused))
    if found_total != total:
        raise ValueError(
            f"{_OP}: total_tokens is {total}, expected {found_total}, the number of tokens kept"
        )
    if found_longest > longest:
        raise ValueError(f"{_OP}: max_seqlen is {longest}, expected at least {found_longest}")


def _portable_layout(
    mask: Tensor, unused: Tensor | None, total: int, longest: int
) -> tuple[Tensor, ...]:
    found_total, found_longest = _portable_sizes(mask, unused)
    kept = _kept(mask, unused)
    indices = torch.searchsorted(
        kept.flatten().cumsum(0), torch.arange(total, device=mask.device), right=True
    )
    cu_seqlens = torch.nn.functional.pad(kept.sum(1).cumsum(0), (1, 0)).int()
    bad = (found_total != total) | (found_longest > longest)
    return tuple(t.masked_fill(bad, -1) for t in (indices, cu_seqlens, mask.bool().sum(1).int()))


def plain_layout(mask: Tensor, unused: Tensor | None) -> tuple[Tensor, ...]:
    """The results of `mask_layout`, for a trace or ONNX, where no size may be read."""
    kept = _kept(mask, unused)
    cu_seqlens = torch.nn.functional.pad(kept.sum(1).cumsum(0), (1, 0)).int()
    return kept.flatten().nonzero().flatten(), cu_seqlens, mask.bool().sum(1).int()


# Returns [the tokens kept, the most kept in one row].
mask_sizes = Operator(
    check=_check_masks,
    fake=lambda mask, _: mask.new_empty(2, dtype=torch.int64),
    portable=_portable_sizes,
).define("_mask_sizes(Tensor attention_mask, Tensor? unused_mask) -> Tensor")

mask_layout = Operator(
    check=_check_layout,
    check_values=_check_sizes,
    fake=lambda mask, unused, total, longest: (
        mask.new_empty(total, dtype=torch.int64),
        mask.new_empty(mask.shape[0] + 1, dtype=torch.int32),
        mask.new_empty(mask.shape[0], dtype=torch.int32),
    ),
    portable=_portable_layout,
).define(
    "_mask_layout(Tensor attention_mask, Tensor? unused_mask, SymInt total_tokens, "
    "SymInt max_seqlen) -> (Tensor indices, Tensor cu_seqlens, Tensor used_seqlens)"
)
