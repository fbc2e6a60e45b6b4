"""The records of `unpad`, and of the private operators behind `unpad_input` and `pad_input`."""

import torch
from torch import Tensor

from .record import ANY_TYPES, INDEX_TYPES, Dice, Expected, Record, Samples, exactly


def _padded_rows(dice: Dice) -> Samples:
    rows = dice.size(2_000)
    in_order = (dice.uniform(rows) < 0.7).nonzero().flatten()
    shuffled = in_order[dice.uniform(len(in_order)).argsort()].int()
    yield "in order", (dice.values(rows, 50), in_order)
    yield "shuffled, int32", (dice.values(rows, 50), shuffled)
    yield "in order, rows of 1", (dice.values(rows), in_order)


def _tokens(dice: Dice) -> Samples:
    for case, (padded, indices) in _padded_rows(dice):
        yield case, (padded[indices], indices, len(padded))


def _scatter(tokens: Tensor, indices: Tensor, rows: int) -> list[Expected]:
    return exactly(tokens.new_zeros((rows, *tokens.shape[1:])).index_put_((indices,), tokens))


def _kept(mask: Tensor, unused: Tensor | None) -> Tensor:
    return mask.bool() if unused is None else mask.bool() | unused


def _masks(dice: Dice) -> Samples:
    mask, unused = dice.uniform(2, dice.size(70), 130) < 0.4
    yield "one mask", (mask.to(dice.dtype), None)
    yield "two masks", (mask.to(dice.dtype), unused)


def _sizes(mask: Tensor, unused: Tensor | None) -> list[Expected]:
    lengths = _kept(mask, unused).sum(1)
    return exactly(torch.stack([lengths.sum(), lengths.max()]))


def _masks_with_sizes(dice: Dice) -> Samples:
    for case, masks in _masks(dice):
        yield case, (*masks, *_sizes(*masks)[0].values.tolist())


def _layout(mask: Tensor, unused: Tensor | None, *_: int) -> list[Expected]:
    kept = _kept(mask, unused)
    sums = torch.tensor([0, *kept.sum(1).cumsum(0).tolist()], dtype=torch.int32)
    return exactly(kept.flatten().nonzero().flatten(), sums, mask.bool().sum(1).int())


def _ids(dice: Dice) -> Samples:
    other_type = torch.int32 if dice.dtype is torch.int64 else torch.int64
    batch = dice.size(100)
    yield "77 ids a row", (dice.values(batch, 77), dice.integers(78, batch, 1).to(other_type))


def _ids_with_sums(dice: Dice) -> Samples:
    for case, (ids, lengths) in _ids(dice):
        offsets = (ids.shape[1] - lengths).cumsum(0).to(lengths.dtype)
        yield case, (ids, offsets, lengths.sum().view(1, 1), lengths)


def _unpad(ids: Tensor, lengths: Tensor) -> list[Expected]:
    padding, kept = ids.shape[1] - lengths, torch.arange(ids.shape[1]) < lengths
    before = (padding.cumsum(0) - padding).to(lengths.dtype)

    def packed(values: Tensor) -> Tensor:
        return torch.cat([values[kept], torch.zeros_like(values[~kept])])[None]

    return exactly(packed(ids).long(), before, packed(before.expand_as(ids)))


RECORDS = [
    Record("unpad", _ids_with_sums, lambda ids, *rest: _unpad(ids, rest[-1]), INDEX_TYPES),
    Record("_unpad_by_lengths", _ids, _unpad, INDEX_TYPES),
    Record("_mask_sizes", _masks, _sizes, ANY_TYPES),
    Record("_mask_layout", _masks_with_sizes, _layout, ANY_TYPES),
    Record("_gather_rows", _padded_rows, lambda padded, at: exactly(padded[at]), ANY_TYPES),
    Record("_scatter_rows", _tokens, _scatter, ANY_TYPES),
]
