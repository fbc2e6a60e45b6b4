"""The records of the softmax over packed scores."""

import itertools
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from .record import Dice, Expected, Record, Samples

Lengths = list[int] | Tensor


def _blocks(flat: Tensor, lengths: Lengths, heads: int) -> Iterator[Tensor]:
    lengths = lengths.diff().tolist() if isinstance(lengths, Tensor) else lengths
    for part, n in zip(flat.double().split([heads * n * n for n in lengths]), lengths, strict=True):
        yield part.view(heads, n, n)


def _softmax(x: Tensor, lengths: Lengths, heads: int, scale: float, causal: bool) -> list[Expected]:
    parts = []
    for block in _blocks(x, lengths, heads):
        weights = (scale * block).exp()  # The scores are small enough to need no shift.
        weights = weights.tril() if causal else weights
        parts.append((weights / weights.sum(-1, keepdim=True)).flatten())
    y = torch.cat(parts)
    return [Expected(y, y)]


def _gradient(y: Tensor, g: Tensor, lengths: Lengths, heads: int, scale: float) -> list[Expected]:
    values, sizes = [], []
    for p, q in zip(_blocks(y, lengths, heads), _blocks(g, lengths, heads), strict=True):
        values.append((scale * p * (q - (p * q).sum(-1, keepdim=True))).flatten())
        sizes.append((scale * p * (q.abs() + (p * q.abs()).sum(-1, keepdim=True))).flatten())
    return [Expected(torch.cat(values), torch.cat(sizes))]


def _samples(dice: Dice, *, listed: bool, gradient: bool) -> Samples:
    short, long = (
        [n * 7 % 20 for n in range(dice.size(300))],
        [64, 300, 0, 1, 129] * (dice.size(2) // 2),
    )
    tiny = [n % 4 for n in range(dice.size(4_500))]  # So many that a launch of its own sums them.
    cases = {
        "short sequences": (short, 2, 1.0, False, torch.int32),
        "causal, lengths to 300": (long, 1, 0.125, True, torch.int32),
        "tiny sequences": (tiny, 1, 1.0, False, torch.int32),
        "tiny sequences, int64": (tiny, 1, 1.0, False, torch.int64),
    }
    for case, (lengths, heads, scale, causal, sum_type) in cases.items():
        x = 3 * dice.values(heads * sum(n * n for n in lengths))
        given = (
            lengths if listed else torch.tensor([0, *itertools.accumulate(lengths)], dtype=sum_type)
        )
        if gradient:
            y = _softmax(x, lengths, heads, scale, causal)[0].values.to(x.dtype)
            yield case, (y, dice.values(len(x)), given, heads, scale)
        else:
            yield case, (x, given, heads, scale, causal)


RECORDS = [
    Record("fast_softmax", partial(_samples, listed=True, gradient=False), _softmax),
    Record("fast_softmax_grad", partial(_samples, listed=True, gradient=True), _gradient),
    Record("varlen_softmax", partial(_samples, listed=False, gradient=False), _softmax),
    Record("varlen_softmax_grad", partial(_samples, listed=False, gradient=True), _gradient),
]
