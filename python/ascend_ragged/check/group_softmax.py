"""The records of the softmax over groups."""

import torch
from torch import Tensor

from .grouping import index_of, ptr_of
from .record import Dice, Expected, Record, Reference, Samples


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


def _log_softmax(x: Tensor, index: Tensor, *_: None) -> list[Expected]:
    y = _softmax(x, index)[0].values.log()
    return [Expected(y, y.abs().clamp(1, 1e30))]


def _log_gradient(index: Tensor, y: Tensor, g: Tensor, *_: None) -> list[Expected]:
    shares, g = y.double().exp(), g.double()
    size = g.abs() + shares * _group_sums(g.abs(), index)
    return [Expected(g - shares * _group_sums(g, index), size)]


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


def _records(kind: str, grad_prefix: str, forward: Reference, gradient: Reference) -> list[Record]:
    def gradient_by_index(dice: Dice) -> Samples:
        for case, (x, index, _) in _by_index(dice):
            yield (
                case,
                (index, forward(x, index)[0].values.to(x.dtype), dice.values(*x.shape), None),
            )

    def by_ptr(dice: Dice) -> Samples:
        for case, (x, index, _) in _by_index(dice):
            if case.startswith("sorted"):
                yield case, (x, ptr_of(index))

    def gradient_by_ptr(dice: Dice) -> Samples:
        for case, (index, y, g, _) in gradient_by_index(dice):
            if case.startswith("sorted"):
                yield case, (ptr_of(index), y, g)

    return [
        Record(f"graph_{kind}", _by_index, forward),
        Record(f"{grad_prefix}graph_{kind}_grad", gradient_by_index, gradient),
        Record(f"segment_{kind}", by_ptr, lambda x, ptr: forward(x, index_of(ptr))),
        Record(
            f"{grad_prefix}segment_{kind}_grad",
            gradient_by_ptr,
            lambda ptr, y, g: gradient(index_of(ptr), y, g),
        ),
    ]


RECORDS = [
    *_records("softmax", "", _softmax, _gradient),
    *_records("log_softmax", "_", _log_softmax, _log_gradient),
]
