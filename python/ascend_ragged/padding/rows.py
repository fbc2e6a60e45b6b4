"""Picks rows out of a padded tensor, and puts them back."""

from collections.abc import Callable

import torch
from torch import Tensor

from .._core.checks import check_npu_limit, check_same_device, check_tensor, extent, shape_error
from .._core.derivatives import Linear
from .._core.registry import Operator
from ..grouping.checks import check_id_values, check_ids, outside
from .masks import mask_layout

MOST_NPU_POSITIONS = 2**31 - 2

# Torch has few kernels for the wide unsigned types.
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def _check_indices(op: str, indices: Tensor, rows_name: str, rows: Tensor) -> None:
    check_tensor(op, rows_name, rows)
    if rows.dim() == 0:
        raise shape_error(op, rows_name, rows, "at least one dimension")
    check_ids(op, "indices", indices)
    check_same_device(op, "indices", indices, rows_name, rows)


def _check_scatter(tokens: Tensor, indices: Tensor, rows: int) -> None:
    _check_indices("pad_input", indices, "hidden_states", tokens)
    if indices.shape[0] != tokens.shape[0]:
        raise shape_error(
            "pad_input", "indices", indices, f"[{tokens.shape[0]}], one for each token"
        )
    if rows < 0 or extent((rows, *tokens.shape[1:])) * tokens.element_size() >= 2**63:
        raise ValueError(
            f"pad_input: batch * seqlen is {rows}, expected a size that int64 can index"
        )


def _check_gather_on_npu(padded: Tensor, indices: Tensor) -> None:
    if indices.numel() and padded.numel():
        check_npu_limit("unpad_input", "batch * seqlen", padded.shape[0], MOST_NPU_POSITIONS)


def _check_scatter_on_npu(tokens: Tensor, indices: Tensor, rows: int) -> None:
    check_npu_limit("pad_input", "batch * seqlen", rows, MOST_NPU_POSITIONS)
    check_npu_limit("pad_input", "the number of tokens", indices.shape[0], MOST_NPU_POSITIONS)


def _has_no_poison(rows: Tensor, *_: object) -> bool:
    """Neither NaN nor -1 is among the values of bool and the unsigned types."""
    return not rows.dtype.is_signed


def _poisoned(values: Tensor, bad: Tensor) -> Tensor:
    inexact = values.is_floating_point() or values.is_complex()
    poison = torch.full((), torch.nan if inexact else -1, device=values.device).to(values.dtype)
    return torch.where(bad.reshape(bad.shape + (1,) * (values.dim() - bad.dim())), poison, values)


def _after_zero_row(rows: Tensor) -> Tensor:
    # Under autocast, torch.cat refuses the other half type.
    return torch.nn.functional.pad(rows, (0, 0) * (rows.dim() - 1) + (1, 0))


def _portable_gather(padded: Tensor, indices: Tensor) -> Tensor:
    if signed := _SIGNED.get(padded.dtype):
        return _portable_gather(padded.view(signed), indices).view(padded.dtype)
    bad = outside(indices, padded.shape[0])
    if 0 in padded.shape[1:]:  # index_select would cut the row count to 32 bits.
        return padded[:0].reshape(indices.shape[0], *padded.shape[1:]).clone()
    source = padded if padded.shape[0] else _after_zero_row(padded)
    return _poisoned(source.index_select(0, indices.masked_fill(bad, 0)), bad).contiguous()


def _portable_scatter(tokens: Tensor, indices: Tensor, rows: int) -> Tensor:
    if signed := _SIGNED.get(tokens.dtype):
        return _portable_scatter(tokens.view(signed), indices, rows).view(tokens.dtype)
    bad = outside(indices, rows)
    if rows == 0 or 0 in tokens.shape[1:]:  # In torch 2.7, pad refuses empty rows.
        return tokens[:0].reshape(rows, *tokens.shape[1:]).clone()
    # Each row takes the last token that names it, or else the row of zeros.
    numbers = torch.arange(1, tokens.shape[0] + 1, device=tokens.device)
    targets = indices.long().masked_fill(bad, 0)
    owners = targets.new_zeros((rows,)).scatter_reduce(0, targets, numbers, "amax")
    return _poisoned(_after_zero_row(tokens).index_select(0, owners), bad.any()).contiguous()


def _scatter_into(rows: int) -> Callable[..., Tensor]:
    return lambda tokens, indices: scatter_rows(tokens, indices, rows)


def _back_to_owners(padded: Tensor, indices: Tensor) -> Tensor:
    """Gives each row to the token that was kept there, and zeros to one that was overwritten."""
    count = indices.shape[0] + 1
    # Tokens are numbered from 1, so that the gaps go to row 0. A full mask's indices count up.
    numbers = mask_layout(indices.new_ones((1, count), dtype=torch.bool), None, count, count)[0]
    owners = scatter_rows(numbers[1:], indices, padded.shape[0])
    return scatter_rows(padded, owners, count)[1:]


gather_rows: Callable[..., Tensor] = Operator(
    check=lambda padded, indices: _check_indices("unpad_input", indices, "hidden_states", padded),
    check_values=lambda padded, indices: check_id_values(
        "unpad_input", "indices", indices, "batch * seqlen", padded.shape[0]
    ),
    cannot_show_bad_values=_has_no_poison,
    check_npu=_check_gather_on_npu,
    fake=lambda padded, indices: padded.new_empty((indices.shape[0], *padded.shape[1:])),
    portable=_portable_gather,
    differentiable=["padded"],
    derivative=lambda _, padded, indices: Linear(
        indices, gather_rows, _scatter_into(padded.shape[0])
    ),
).define("_gather_rows(Tensor padded, Tensor indices) -> Tensor")

scatter_rows = Operator(
    check=_check_scatter,
    check_values=lambda tokens, indices, rows: check_id_values(
        "pad_input", "indices", indices, "batch * seqlen", rows
    ),
    cannot_show_bad_values=_has_no_poison,
    check_npu=_check_scatter_on_npu,
    fake=lambda tokens, indices, rows: tokens.new_empty((rows, *tokens.shape[1:])),
    portable=_portable_scatter,
    differentiable=["tokens"],
    derivative=lambda _, tokens, indices, rows: Linear(
        indices, _scatter_into(rows), _back_to_owners
    ),
).define("_scatter_rows(Tensor tokens, Tensor indices, SymInt rows) -> Tensor")
