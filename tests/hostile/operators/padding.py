import itertools
from dataclasses import replace

import torch

from ops.padding import oracle

from ..verdicts import Operator, afford, equals, need, need_integers, poison_like, spoiled


def _padding_sums(width, lengths):
    return list(itertools.accumulate(width - n for n in lengths))


def _draw_unpad(dice):
    rows, width = dice.size(130), dice.size(130)
    lengths = [dice.choice([0, width, dice.randint(0, width)]) for _ in range(rows)]
    columns = map(dice.integers, (_padding_sums(width, lengths), [sum(lengths)], lengths))
    ids = dice.integers(torch.randint(-5, dice.choice([50_000, 2**62]), (rows, width)))
    return [ids, *(column[:, None] if dice.chance(0.5) else column for column in columns)]


def _judge_unpad(ids, offsets, tokens, seq_len):
    need_integers(*(tensor for tensor in (ids, offsets, tokens, seq_len) if tensor is not None))
    need(ids.dim() == 2)
    (rows, width), like = ids.shape, seq_len if offsets is None else offsets
    need({seq_len.shape, like.shape} <= {(rows,), (rows, 1)})
    need(tokens is None or tokens.shape in ((), (1,), (1, 1)))
    afford(ids.shape)
    lengths = seq_len.flatten().tolist()
    sound = all(0 <= n <= width for n in lengths) and (
        offsets is None
        or (offsets.flatten().tolist(), tokens.item())
        == (_padding_sums(width, lengths), sum(lengths))
    )
    kept, before, shifts = oracle.unpad(ids, lengths if sound else [0] * rows)
    results = kept[None], before.to(like.dtype).view(like.shape), shifts.to(like.dtype)[None]
    return equals(*results) if sound else spoiled(*results)


def _draw_masks(dice):
    shape = dice.size(70), dice.size(300)

    def mask():
        values = dice.anything(shape)
        if values.dtype in (torch.uint16, torch.uint64, torch.float8_e4m3fn):  # No masked_fill.
            return values
        return values.masked_fill(torch.rand(shape) < dice.choice([0, 0.5, 0.9, 1]), 0)

    return [mask(), mask() if dice.chance(0.3) else None]


def _layout(mask, unused):
    """indices, cu_seqlens, the longest row's count, and used_seqlens."""
    need(mask.dim() == 2 and (unused is None or unused.shape == mask.shape))
    afford(mask.shape)
    masks = (None if m is None else m.to(torch.complex128) for m in (mask, unused))
    return oracle.unpad_input(torch.zeros(mask.shape), *masks)[1:]


def _draw_layout(dice):
    masks = _draw_masks(dice)
    indices, _, longest, _ = _layout(*masks)
    return [*masks, len(indices), longest + dice.size(2)]


def _judge_sizes(mask, unused):
    indices, _, longest, _ = _layout(mask, unused)
    return equals(torch.tensor([len(indices), longest]))


def _judge_layout(mask, unused, total, bound):
    need(0 <= total <= mask.numel() and bound >= 0)
    indices, cu_seqlens, longest, used = _layout(mask, unused)
    if total != len(indices) or bound < longest:
        return spoiled(torch.empty(total, dtype=torch.int64), cu_seqlens, used)
    return equals(indices, cu_seqlens, used)


def _draw_gather(dice):
    padded = dice.anything([dice.size(least=1), *dice.trailing_sizes()])
    return [padded, dice.ids(dice.size(), len(padded))]


def _draw_scatter(dice):
    tokens, rows = dice.anything([dice.size(), *dice.trailing_sizes()]), dice.size(least=1)
    if rows >= len(tokens) and dice.chance(0.7):
        return [tokens, dice.integers(torch.randperm(rows)[: len(tokens)]), rows]
    return [tokens, dice.ids(len(tokens), rows), rows]


def _need_indices(indices, rows):
    need_integers(indices)
    need(rows.dim() > 0 and indices.dim() == 1)


def _judge_gather(padded, indices):
    _need_indices(indices, padded)
    shape = (len(indices), *padded.shape[1:])
    afford(shape)
    expected = poison_like(torch.empty(shape, dtype=padded.dtype))
    good = [(row, at) for row, at in enumerate(indices.tolist()) if 0 <= at < len(padded)]
    for row, at in good:
        expected[row] = padded[at]
    answer = equals(expected, bad_values=len(good) < len(indices))
    return replace(answer, can_show=padded.dtype.is_signed)


def _judge_scatter(tokens, indices, rows):
    _need_indices(indices, tokens)
    need(len(indices) == len(tokens) and rows >= 0)
    shape = (rows, *tokens.shape[1:])
    afford(shape, tokens.shape)
    if not all(0 <= at < rows for at in indices.tolist()):
        answer = spoiled(torch.empty(shape, dtype=tokens.dtype))
        return replace(answer, can_show=tokens.dtype.is_signed)
    return equals(oracle.pad_input(tokens, indices, 1, rows)[0])


OPERATORS = [
    Operator("unpad", _draw_unpad, _judge_unpad),
    Operator(
        "_unpad_by_lengths",
        lambda dice: _draw_unpad(dice)[::3],
        lambda ids, lengths: _judge_unpad(ids, None, None, lengths),
        serves="unpad",
    ),
    Operator("_mask_sizes", _draw_masks, _judge_sizes, serves="unpad_input"),
    Operator("_mask_layout", _draw_layout, _judge_layout, serves="unpad_input"),
    Operator("_gather_rows", _draw_gather, _judge_gather, serves="unpad_input"),
    Operator("_scatter_rows", _draw_scatter, _judge_scatter, serves="pad_input"),
]
