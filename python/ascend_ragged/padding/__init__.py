"""Removes and restores padding, with flash-attn's signatures."""

import torch
from torch import Tensor

from .._core import torch_private
from .._core.arguments import as_size, as_tensor
from .._core.capture import needs_plain_torch
from .._core.checks import FLOAT_TYPES, check_same_device, read_integers, shape_error
from .._core.errors import with_peers_errors
from .masks import mask_layout, mask_sizes, plain_layout
from .rows import gather_rows, scatter_rows
from .token_ids import unpad

__all__ = ["pad_input", "unpad", "unpad_input"]


def _kept_rows(padded: Tensor, indices: Tensor) -> Tensor:
    """Flattening a strided batch would copy all of it, however few of its tokens are kept."""
    batch, seqlen = padded.shape[:2]
    if padded.is_cpu and not torch.compiler.is_compiling() and not padded.is_contiguous():
        if (swapped := padded.transpose(0, 1)).is_contiguous():
            return gather_rows(swapped.flatten(0, 1), indices % seqlen * batch + indices // seqlen)
        if padded.dtype in FLOAT_TYPES and 2 * len(indices) < batch * seqlen:
            return padded[indices // seqlen, indices % seqlen].contiguous()
    return gather_rows(padded.flatten(0, 1), indices)


@with_peers_errors
def unpad_input(
    hidden_states: Tensor,
    attention_mask: Tensor,
    unused_mask: Tensor | None = None,
    *,
    total_tokens: int | Tensor | None = None,
    max_seqlen: int | Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, int, Tensor]:
    """Packs the tokens that a mask keeps. Syncs once, unless both sizes are given.

    Args:
        hidden_states: `[batch, seqlen, *]`, of any dtype.
        attention_mask: `[batch, seqlen]`, nonzero for the tokens to keep.
        unused_mask: Further tokens to keep, which do not count in `used_seqlens`.
        total_tokens: The number of tokens kept.
        max_seqlen: At least the most that are kept in one row.

    Returns:
        `tokens` of shape `[total_tokens, *]`; their int64 `indices` in the flattened batch; the
        int32 running lengths `cu_seqlens`; `max_seqlen`; and the int32 `used_seqlens`.
    """
    op = "unpad_input"
    padded = as_tensor(op, "hidden_states", hidden_states)
    mask = as_tensor(op, "attention_mask", attention_mask)
    unused = None if unused_mask is None else as_tensor(op, "unused_mask", unused_mask)
    if padded.dim() < 2:
        raise shape_error(op, "hidden_states", padded, "[batch, seqlen, ...]")
    if mask.shape != padded.shape[:2]:
        raise shape_error(
            op, "attention_mask", mask, f"{list(padded.shape[:2])} like hidden_states"
        )
    check_same_device(op, "attention_mask", mask, "hidden_states", padded)
    if needs_plain_torch():
        indices, cu_seqlens, used_seqlens = plain_layout(mask, unused)
        if max_seqlen is None:
            max_seqlen = (cu_seqlens[1:] - cu_seqlens[:-1]).max()
        tokens = padded.flatten(0, 1).index_select(0, indices)
        return tokens, indices, cu_seqlens, as_size(op, "max_seqlen", max_seqlen), used_seqlens

    if total_tokens is None or max_seqlen is None:
        total, longest = read_integers(mask_sizes(mask, unused))
        if torch.compiler.is_compiling():
            torch_private.assume(total >= 0)
        total_tokens = total if total_tokens is None else total_tokens
        max_seqlen = longest if max_seqlen is None else max_seqlen
    total, longest = (
        as_size(op, "total_tokens", total_tokens),
        as_size(op, "max_seqlen", max_seqlen),
    )
    indices, cu_seqlens, used_seqlens = mask_layout(mask, unused, total, longest)
    return _kept_rows(padded, indices), indices, cu_seqlens, longest, used_seqlens


@with_peers_errors
def pad_input(hidden_states: Tensor, indices: Tensor, batch: int, seqlen: int) -> Tensor:
    """The inverse of `unpad_input`: `[batch, seqlen, *]`, with zeros in the gaps.

    `indices` may come in any order. Where one repeats, its last token is kept, and that one alone
    receives the row's gradient.
    """
    op = "pad_input"
    tokens, indices = (
        as_tensor(op, "hidden_states", hidden_states),
        as_tensor(op, "indices", indices),
    )
    batch, seqlen = as_size(op, "batch", batch), as_size(op, "seqlen", seqlen)
    if torch.compiler.is_compiling():
        torch_private.assume(batch >= 0)
        torch_private.assume(seqlen >= 0)
    elif not torch.jit.is_tracing() and (batch < 0 or seqlen < 0 or batch * seqlen >= 2**63):
        raise ValueError(
            f"{op}: batch and seqlen are {batch} and {seqlen}, "
            "expected sizes of 0 or more whose product int64 can hold"
        )
    return scatter_rows(tokens, indices, batch * seqlen).view(batch, seqlen, *tokens.shape[1:])
