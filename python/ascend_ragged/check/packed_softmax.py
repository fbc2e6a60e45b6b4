"""The records of the softmax over packed scores."""

import itertools
from functools import partial

import torch
from torch import Tensor

from .record import Dice, Expected, Record, Samples

Lengths = list[int] | Tensor


def _places(sizes: Tensor) -> Tensor:
    """Counts from 0 within each of some consecutive runs."""
    return torch.arange(int(sizes.sum())) - (sizes.cumsum(0) - sizes).repeat_interleave(sizes)


class _Rows:
    """The rows of all the sequences' `[heads, n, n]` blocks, one after another."""

    def __init__(self, lengths: Lengths, heads: int) -> None:
        n = lengths.diff().long() if isinstance(lengths, Tensor) else torch.tensor(lengths)
        self._sizes = n.repeat_interleave(heads * n)
        self._queries = _places(heads * n) % self._sizes
        self._of_score = torch.repeat_interleave(self._sizes)

    def in_the_future(self) -> Tensor:
        return _places(self._sizes) > self._queries[self._of_score]

    def spread_sum(self, values: Tensor) -> Tensor:
        sums = values.new_zeros(self._sizes.shape).index_add(0, self._of_score, values)
        return sums[self._of_score]


def _softmax(x: Tensor, lengths: Lengths, heads: int, scale: float, causal: bool) -> list[Expected]:
    rows = _Rows(lengths, heads)
    weights = (scale * x.double()).exp()  # The scores are small enough to need no shift.
    if causal:
        weights[rows.in_the_future()] = 0
    y = weights / rows.spread_sum(weights)
    return [Expected(y, y)]


def _gradient(y: Tensor, g: Tensor, lengths: Lengths, heads: int, scale: float) -> list[Expected]:
    rows, y, g = _Rows(lengths, heads), y.double(), g.double()
    values = scale * y * (g - rows.spread_sum(y * g))
    return [Expected(values, scale * y * (g.abs() + rows.spread_sum(y * g.abs())))]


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
