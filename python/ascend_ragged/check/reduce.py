"""The records of the reductions and their gradient."""

import torch
from torch import Tensor

from ..reduce.checks import REDUCTIONS, WEIGHING_ROWS
from .grouping import index_of, ptr_of, target_slots
from .record import Dice, Expected, Record, Samples


def _fold(x: Tensor, index: Tensor, nodes: int, reduce: str) -> Tensor:
    ids, zeros = index.long()[:, None].expand_as(x), x.new_zeros(nodes, x.shape[1])
    return zeros.scatter_reduce(0, ids, x, reduce, include_self=False)


def _reduced(x: Tensor, index: Tensor, nodes: int, reduce: str) -> list[Expected]:
    if reduce in ("max", "min"):
        return [Expected(_fold(x, index, nodes, f"a{reduce}"))]
    if reduce == "logsumexp":  # The values are small enough to need no shift.
        out = _fold(x.double().exp(), index, nodes, "sum").log()
        return [Expected(out, out.abs().clamp(1, 1e30))]
    return [Expected(*(_fold(t, index, nodes, reduce) for t in (x.double(), x.double().abs())))]


def _gradient(
    grad: Tensor,
    groups: Tensor,
    rows: int | None,
    src: Tensor,
    out: Tensor,
    reduce: str,
    *_: object,
) -> list[Expected]:
    index = groups if rows is None else index_of(groups)
    result = grad.double()[index]
    if reduce != "sum":
        weights = torch.ones_like(result)
        if reduce != "mean":
            weights = src.double().exp() if reduce == "logsumexp" else weights * (src == out[index])
        result = result * weights / _fold(weights, index, len(grad), "sum")[index]
    return [Expected(result, result.abs())]


def _by_index(dice: Dice) -> Samples:
    edges, nodes = dice.size(9_000), dice.size(1_500)
    cases = {
        "unsorted, 8": (dice.skewed(edges, nodes), 8),
        "sorted, int32, 3": (dice.skewed(edges, 9).sort().values.int(), 3),
        "unsorted, 600": (dice.skewed(dice.size(300), 40), 600),
    }
    for case, (index, width) in cases.items():
        x = (8 * dice.values(len(index), width)).round() / 4  # With ties.
        for reduce in REDUCTIONS:
            yield f"{reduce}, {case}", (x, index, int(index.max()) + 2, reduce)


def _by_ptr(dice: Dice) -> Samples:
    for case, (x, index, _, reduce) in _by_index(dice):
        if "unsorted" not in case:
            yield case, (x, ptr_of(index), reduce)


def _gradients(dice: Dice) -> Samples:
    for case, (x, index, nodes, reduce) in _by_index(dice):
        out = _reduced(x, index, nodes, reduce)[0].values.to(x.dtype)
        saved = (x, out) if reduce in WEIGHING_ROWS else (None, None)
        groups = (index, None) if "unsorted" in case else (ptr_of(index), len(x))
        grouping = target_slots(index, nodes) if "600" in case else (None, None)
        yield case, (dice.values(*out.shape), *groups, *saved, reduce, *grouping)


def _grouped(dice: Dice) -> Samples:
    for case, (x, index, nodes, reduce) in _by_index(dice):
        if "unsorted, 8" in case:
            yield case, (x, index, nodes, reduce, *target_slots(index, nodes))


RECORDS = [
    Record("graph_reduce", _by_index, _reduced),
    Record(
        "segment_reduce", _by_ptr, lambda x, ptr, how: _reduced(x, index_of(ptr), len(ptr) - 1, how)
    ),
    Record("_grouped_reduce", _grouped, lambda *args: _reduced(*args[:4])),
    Record("_reduce_grad", _gradients, _gradient),
]
