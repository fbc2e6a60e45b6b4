"""The records of the softmax over groups."""

import torch
from torch import Tensor

from .record import Dice, Expected, Record, Samples


def _group_sums(values: Tensor, index: Tensor) -> Tensor:
    ids = index.unique(return_inverse=True)[1]
    return torch.zeros_like(values).index_add_(0, ids, values)[ids]


def _softmax(x: Tensor, index: Tensor, *_: None) -> list[Expected]:
    weights = x.double().exp()  # The scores are small enough to need no shift.
    y = weights / _group_sums(weights, index)
    return [Expected(y, y)]


def _gradient(index: Tensor, y: Tensor, g: Tensor, *_: None) -> list[Expected]:
    y, g = y.double(), g.double()
    size = y * (g.abs() + _group_sums(y * g.abs(), index))
    return [Expected(y * (g - _group_sums(y * g, index)), size)]


def _by_index(dice: Dice) -> Samples:
    many, few, nodes = dice.size(30_000), dice.size(9_000), dice.size(4_000)
    colliding = torch.tensor([1121245918, 1644092025, 2**62 + 1493240542] * 4)
    cases = {
        "unsorted, 8 heads": (dice.skewed(many, nodes), 8),
        "sorted, 8 heads": (dice.skewed(many, nodes).sort().values, 8),
        "sorted, int32, 3 heads": (dice.skewed(few, 9).sort().values.int(), 3),
        "unsorted, int32, 1 head": (dice.skewed(few, few // 10 + 1).int(), 1),
        "ids above 2^40, 200 heads": (dice.skewed(dice.size(500), 50) * (2**40 + 1), 200),
        "ids that share a hash": (colliding, 2),
        "rising ids above 2^40": (torch.tensor([0, 2**40, 2**40 + 1]), 2),
        "int32 ids above 2^30": (torch.tensor([2**31 - 1, 5, 2**30, 5], dtype=torch.int32), 2),
    }
    for case, (index, heads) in cases.items():
        x = 3 * dice.values(len(index), heads)
        yield case, (x.masked_fill(dice.uniform(*x.shape) < 0.01, -torch.inf), index, None)


def _gradient_by_index(dice: Dice) -> Samples:
    for case, (x, index, _) in _by_index(dice):
        yield case, (index, _softmax(x, index)[0].values.to(x.dtype), dice.values(*x.shape), None)


def _ptr(index: Tensor) -> Tensor:
    return torch.searchsorted(index, torch.arange(int(index[-1]) + 2).to(index.dtype)).to(
        index.dtype
    )


def _index(ptr: Tensor) -> Tensor:
    return torch.repeat_interleave(ptr.diff())


def _by_ptr(dice: Dice) -> Samples:
    for case, (x, index, _) in _by_index(dice):
        if case.startswith("sorted"):
            yield case, (x, _ptr(index))


def _gradient_by_ptr(dice: Dice) -> Samples:
    for case, (index, y, g, _) in _gradient_by_index(dice):
        if case.startswith("sorted"):
            yield case, (_ptr(index), y, g)


RECORDS = [
    Record("graph_softmax", _by_index, _softmax),
    Record("graph_softmax_grad", _gradient_by_index, _gradient),
    Record("segment_softmax", _by_ptr, lambda x, ptr: _softmax(x, _index(ptr))),
    Record(
        "segment_softmax_grad", _gradient_by_ptr, lambda ptr, y, g: _gradient(_index(ptr), y, g)
    ),
]
