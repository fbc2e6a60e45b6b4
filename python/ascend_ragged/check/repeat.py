"""The records of repeat and its gradient."""

from torch import Tensor

from .record import ANY_TYPES, Dice, Expected, Record, Samples, exactly


def _sum_of_copies(copies: Tensor, shape: list[int], multiples: list[int]) -> list[Expected]:
    apart = copies.double().view(multiples[0], shape[0], multiples[1], shape[1])
    return [Expected(apart.sum((0, 2)), apart.abs().sum((0, 2)))]


def _samples(dice: Dice) -> Samples:
    yield "runs of 1", (dice.values(dice.size(5_000), 1), [1, 6])
    yield "runs of 130", (dice.values(dice.size(70), 130), [3, 2])


def _copies(dice: Dice) -> Samples:
    for case, (x, multiples) in _samples(dice):
        yield case, (dice.values(*x.repeat(multiples).shape), list(x.shape), multiples)


RECORDS = [
    Record("repeat", _samples, lambda x, multiples: exactly(x.repeat(multiples)), ANY_TYPES),
    Record("_sum_repeats", _copies, _sum_of_copies),
]
