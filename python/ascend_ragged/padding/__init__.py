"""Removes and restores padding, with flash-attn's signatures."""

import torch
from torch import Tensor

from .._core import torch_private
from .._core.checks import check_same_device, read_integers, shape_error
from .masks import mask_layout, mask_sizes
from .rows import gather_rows, scatter_rows
from .token_ids import unpad

__all__ = ["pad_input", "unpad", "unpad_input"]


def unpad_input(
    hidden: Tensor,
    attention_mask: Tensor,
    unused_mask: Tensor | None = None,
    *,
    total_tokens: int | None = None,
    max_seqlen: int | None = None,
) -> tuple[Tensor, Tensor, Tensor, int, Tensor]:
    """Packs the tokens that a mask keeps. Syncs once, unless both sizes are given.

    Args:
        hidden: `[batch, seqlen, *]`, of any dtype.
        attention_mask: `[batch, seqlen]`, nonzero for the tokens to keep.
        unused_mask: Further tokens to keep, which do not count in `used_seqlens`.
        total_tokens: The number of tokens kept.
        max_seqlen: At least the most that are kept in one row.

    Returns:
        `tokens` of shape `[total_tokens, *]`; their int64 `indices` in the flattened batch; the
        int32 running lengths `cu_seqlens`; `max_seqlen`; and the int32 `used_seqlens`.
    """
    if hidden.dim() < 2:
        raise shape_error("unpad_input", "hidden", hidden, "[batch, seqlen, ...]")
    if attention_mask.shape != hidden.shape[:2]:
        raise shape_error(
            "unpad_input", "attention_mask", attention_mask, f"{list(hidden.shape[:2])} like hidden"
        )
    check_same_device("unpad_input", "attention_mask", attention_mask, "hidden", hidden)
    if total_tokens is None or max_seqlen is None:
        total, longest = read_integers(mask_sizes(attention_mask, unused_mask))
        if torch.compiler.is_compiling():
            torch_private.assume(total >= 0)
        total_tokens = total if total_tokens is None else total_tokens
        max_seqlen = longest if max_seqlen is None else max_seqlen
    indices, cu_seqlens, used_seqlens = mask_layout(
        attention_mask, unused_mask, total_tokens, max_seqlen
    )
    tokens = gather_rows(hidden.flatten(0, 1), indices)
    return tokens, indices, cu_seqlens, max_seqlen, used_seqlens


def pad_input(tokens: Tensor, indices: Tensor, batch: int, seqlen: int) -> Tensor:
    """The inverse of `unpad_input`: `[batch, seqlen, *]`, with zeros in the gaps.

    `indices` may come in any order, but should not repeat; where one does, its last token is kept.
    """
    if batch < 0 or seqlen < 0 or batch * seqlen >= 2**63:
        raise ValueError(
            f"pad_input: batch and seqlen are {batch} and {seqlen}, "
            "expected sizes of 0 or more whose product int64 can hold"
        )
    return scatter_rows(tokens, indices, batch * seqlen).unflatten(0, (batch, seqlen))
