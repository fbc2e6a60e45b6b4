"""ATB's `unpad`: packs right-padded token ids and says how much padding preceded each."""

import torch
from torch import Tensor

from .._core.arguments import as_tensor
from .._core.checks import check_integer, check_same_device, read_integers, shape_error
from .._core.registry import Operator
from .rows import MOST_NPU_POSITIONS

_OP = "unpad"


def _check_column(name: str, column: Tensor, rows: int, ids: Tensor) -> None:
    check_integer(_OP, name, column)
    if column.shape not in ((rows, 1), (rows,)) and not (name == "token_num" and column.dim() == 0):
        raise shape_error(_OP, name, column, f"[{rows}, 1] or [{rows}]")
    check_same_device(_OP, name, column, "input_ids", ids)


def _check(ids: Tensor, offsets: Tensor | None, tokens: Tensor | None, lengths: Tensor) -> None:
    check_integer(_OP, "input_ids", ids)
    if ids.dim() != 2:
        raise shape_error(_OP, "input_ids", ids, "two dimensions")
    _check_column("seq_len", lengths, ids.shape[0], ids)
    if offsets is not None:
        _check_column("cum_offsets_now", offsets, ids.shape[0], ids)
    if tokens is not None:
        _check_column("token_num", tokens, 1, ids)
    narrow = (lengths if offsets is None else offsets).dtype is torch.int32
    if narrow and isinstance(ids.numel(), int) and ids.numel() >= 2**31:
        raise shape_error(_OP, "input_ids", ids, "under 2^31 elements for int32 offsets")


def _fake(ids: Tensor, like_offsets: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
    flat = (1, ids.numel())
    return (
        ids.new_empty(flat, dtype=torch.int64),
        like_offsets.new_empty(like_offsets.shape),
        like_offsets.new_empty(flat),
    )


def _check_on_npu(ids: Tensor, *_: Tensor) -> None:
    if ids.numel() > MOST_NPU_POSITIONS:
        raise shape_error(_OP, "input_ids", ids, f"at most {MOST_NPU_POSITIONS} elements on an NPU")


def _check_values(ids: Tensor, sums: Tensor, token_num: Tensor, seq_len: Tensor) -> None:
    width, tokens = ids.shape[1], int(token_num)
    lengths, offsets = read_integers(seq_len.flatten()), read_integers(sums.flatten())
    padding = 0
    for row, (length, offset) in enumerate(zip(lengths, offsets, strict=True)):
        if not 0 <= length <= width:
            raise ValueError(f"{_OP}: seq_len[{row}] is {length}, expected a value in [0, {width}]")
        padding += width - length
        if offset != padding:
            raise ValueError(
                f"{_OP}: cum_offsets_now[{row}] is {offset}, "
                f"expected {padding}, the running sum of the padding"
            )
    if tokens != sum(lengths):
        raise ValueError(
            f"{_OP}: token_num is {tokens}, expected {sum(lengths)}, the sum of seq_len"
        )


def _portable(ids: Tensor, offsets: Tensor, tokens: Tensor, seq_len: Tensor) -> tuple[Tensor, ...]:
    rows, width = ids.shape
    given = seq_len.flatten().long()
    lengths = given.clamp(0, width)
    padding = (width - lengths).cumsum(0)
    bad = (
        (given != lengths).any()
        | (offsets.flatten() != padding).any()
        | (tokens.sum() != lengths.sum())
    )
    before = padding - (width - lengths)
    positions = torch.arange(ids.numel(), device=ids.device)
    row = torch.searchsorted(lengths.cumsum(0), positions, right=True)
    kept = row < rows
    shift = before[row * kept] * kept
    results = (
        (ids.flatten().long()[positions + shift] * kept)[None],
        before.to(offsets.dtype).reshape(offsets.shape),
        shift.to(offsets.dtype)[None],
    )
    return tuple(result.masked_fill(bad, -1) for result in results)


def _derive(ids: Tensor, seq_len: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """All four arguments of `unpad`."""
    return ids, (ids.shape[-1] - seq_len).cumsum(0).to(seq_len.dtype), seq_len.sum(), seq_len


_unpad = Operator(
    check=_check,
    check_values=_check_values,
    check_npu=_check_on_npu,
    fake=_fake,
    portable=_portable,
).define(
    "unpad(Tensor input_ids, Tensor cum_offsets_now, Tensor token_num, Tensor seq_len) "
    "-> (Tensor, Tensor, Tensor)"
)

# The offsets take the shape and dtype of seq_len.
_unpad_by_lengths = Operator(
    check=lambda ids, lengths: _check(ids, None, None, lengths),
    check_values=lambda ids, lengths: _check_values(*_derive(ids, lengths)),
    check_npu=_check_on_npu,
    fake=_fake,
    portable=lambda ids, lengths: _portable(*_derive(ids, lengths)),
).define("_unpad_by_lengths(Tensor input_ids, Tensor seq_len) -> (Tensor, Tensor, Tensor)")


def unpad(
    input_ids: Tensor,
    cum_offsets_now: Tensor | None = None,
    token_num: Tensor | None = None,
    seq_len: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Packs token ids that are padded on the right. `unpad(ids, seq_len=lengths)` is enough.

    Args:
        input_ids: `[B, S]`.
        cum_offsets_now: `[B, 1]`, the running sum of `S - seq_len`.
        token_num: `[1, 1]`, the sum of `seq_len`.
        seq_len: `[B, 1]`, each in `[0, S]`.

    Returns:
        The kept ids, then zeros, as `[1, B * S]` int64; the padding before each row; and for each
        kept token the padding before its row, then zeros, as `[1, B * S]`.
    """
    input_ids, seq_len = as_tensor(_OP, "input_ids", input_ids), as_tensor(_OP, "seq_len", seq_len)
    if cum_offsets_now is None and token_num is None:
        return _unpad_by_lengths(input_ids, seq_len)
    if cum_offsets_now is None:
        cum_offsets_now = _derive(input_ids, seq_len)[1]
    if token_num is None:
        token_num = seq_len.sum()
    return _unpad(input_ids, cum_offsets_now, token_num, seq_len)
