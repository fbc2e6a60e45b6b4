"""The records of the edge operators: both orders, busy nodes, odd sizes and long rows."""

from typing import Any

import torch
from torch import Tensor

from .grouping import slots_of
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
        "unsorted, 2 x 2100": (dice.skewed(dice.size(60), targets), 2, 2100),
    }
    for case, (dst, heads, depth) in cases.items():
        query, key = dice.values(targets, heads, depth), dice.values(sources, heads, depth)
        yield case, (query, key, dice.skewed(len(dst), sources).to(dst.dtype), dst)


def _aggregate_samples(dice: Dice) -> Samples:
    for case, (query, value, src, dst) in _dot_samples(dice):
        yield case, (dice.values(len(dst), value.shape[1]), value, src, dst, len(query))


def _graph_samples(dice: Dice) -> Samples:
    edges, sources, targets = dice.size(4_000), dice.size(250), dice.size(300)
    index = torch.stack([dice.skewed(edges, sources), dice.skewed(edges, targets)])
    graph = [t for side in (False, True) for t in slots_of(index, sources, targets, side)]
    cases = [
        ("sum", (64,), None, False),
        ("sum", (3, 5), (3,), True),
        ("mean", (1,), None, True),
        ("mean", (1100,), (), False),
        ("max", (24,), None, False),
        ("min", (2, 8), (2,), True),
    ]
    for reduce, row, heads, loops in cases:
        # Small whole numbers tie, and their products are exact in every type.
        x, rows = (4 * dice.values(sources, *row)).round(), edges + loops * sources
        weight = None if heads is None else (2 * dice.values(rows, *heads)).round()
        if weight is not None and reduce == "min":  # Weighted extremes take no half type.
            x, weight = x.float(), weight.float()
        case = f"{reduce}, {' x '.join(map(str, row))}{', weighted' * (heads is not None)}"
        yield case + ", loops" * loops, (x, weight, index, *graph, loops, reduce)


def _messages(x: Tensor, weight: Any, index: Tensor, *rest: Any) -> Tensor:
    (*_, loops, reduce), targets = rest, len(rest[1]) - 1
    src, dst = torch.cat([index, torch.arange(min(len(x), targets) * loops).expand(2, -1)], 1)
    used = (src != dst) | (torch.arange(len(src)) >= index.shape[1]) | (not loops)
    rows = (
        x[src]
        if weight is None
        else weight.view(*weight.shape, *[1] * (x.dim() - weight.dim())) * x[src]
    )
    ids = dst[used].view(-1, *[1] * (x.dim() - 1)).expand_as(rows[used])
    # torch would count a starting value among the ties, and NaN ties with nothing.
    start = x.new_full((targets, *x.shape[1:]), torch.nan)
    how = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    return start.scatter_reduce(0, ids, rows[used], how, include_self=False).nan_to_num(0)


def _aggregated(x: Tensor, weight: Tensor | None, *rest: Any) -> list[Expected]:
    values = _messages(x.double(), weight, *rest)
    if rest[-1] in ("max", "min"):
        return [Expected(values, values.abs())]
    return [
        Expected(
            values, _messages(x.double().abs(), None if weight is None else weight.abs(), *rest)
        )
    ]


def _gradient_samples(dice: Dice) -> Samples:
    for case, (x, *rest) in _graph_samples(dice):
        out = _messages(x.double(), *rest).to(x.dtype)
        ties = (x, out) if rest[-1] in ("max", "min") else (None, None)
        yield case, (dice.values(*out.shape).to(x.dtype), *rest, *ties)


def _gradient(grad: Tensor, weight: Tensor | None, *rest: Any) -> list[Expected]:
    *rest, x, _ = rest  # type: ignore[assignment]
    x = grad.new_zeros(len(rest[4]) - 1, *grad.shape[1:]) if x is None else x

    def pulled(grad: Tensor, weight: Tensor | None, how: str) -> Tensor:
        return torch.func.vjp(lambda x: _messages(x, weight, *rest[:-1], how), x.double())[1](
            grad.double()
        )[0]

    sizes = pulled(
        grad.abs(),
        None if weight is None else weight.abs(),
        "mean" if rest[-1] == "mean" else "sum",
    )
    return [Expected(pulled(grad, weight, rest[-1]), sizes)]


RECORDS = [
    Record("_aggregate", _graph_samples, _aggregated),
    Record("_aggregate_grad", _gradient_samples, _gradient),
    Record("edge_aggregate", _aggregate_samples, _aggregate),
    Record("edge_dot", _dot_samples, _dot),
]
