"""The records of the edge operators: both orders, busy nodes, odd sizes and long rows."""

from torch import Tensor

from .record import Dice, Expected, Record, Samples


def _aggregate(
    weight: Tensor, value: Tensor, src: Tensor, dst: Tensor, nodes: int
) -> list[Expected]:
    terms = weight.double()[:, :, None] * value.double()[src]
    zeros = terms.new_zeros((nodes, *terms.shape[1:]))
    return [Expected(zeros.index_add(0, dst, terms), zeros.index_add(0, dst, terms.abs()))]


def _dot(query: Tensor, key: Tensor, src: Tensor, dst: Tensor) -> list[Expected]:
    terms = query.double()[dst] * key.double()[src]
    return [Expected(terms.sum(2), terms.abs().sum(2))]


def _dot_samples(dice: Dice) -> Samples:
    sources, targets = dice.size(50), dice.size(70)
    cases = {
        "unsorted, 8 x 16": (dice.skewed(dice.size(2_000), targets), 8, 16),
        "sorted, int32, 3 x 5": (dice.skewed(dice.size(5_000), targets).sort().values.int(), 3, 5),
        "unsorted, 2 x 3": (dice.skewed(dice.size(2_000), targets), 2, 3),
        "sorted, 4 x 64": (dice.skewed(dice.size(600), targets).sort().values, 4, 64),
        "unsorted, 2 x 1100": (dice.skewed(dice.size(60), targets), 2, 1100),
    }
    for case, (dst, heads, depth) in cases.items():
        query, key = dice.values(targets, heads, depth), dice.values(sources, heads, depth)
        yield case, (query, key, dice.skewed(len(dst), sources).to(dst.dtype), dst)


def _aggregate_samples(dice: Dice) -> Samples:
    for case, (query, value, src, dst) in _dot_samples(dice):
        yield case, (dice.values(len(dst), value.shape[1]), value, src, dst, len(query))


RECORDS = [
    Record("edge_aggregate", _aggregate_samples, _aggregate),
    Record("edge_dot", _dot_samples, _dot),
]
