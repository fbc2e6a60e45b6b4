"""The reductions and their gradient in plain PyTorch."""

import torch
from torch import Tensor

from .._core.precision import widen
from ..grouping.checks import outside
from ..grouping.groups import Groups, along_rows, has_bad_boundary
from .checks import Shares


def _groups(given: Tensor, rows: int | None, count: int) -> tuple[Groups, Tensor]:
    """With one more group, for the rows whose ids are bad. Also says whether anything was bad."""
    if rows is None:
        bad = outside(given, count)
        return Groups(given.long().masked_fill(bad, count), count + 1, bad), bad.any()
    found = Groups.by_ptr(given, rows)
    ids = (found.ids - 1).clamp(0, count)
    return Groups(ids, count + 1, found.bad), has_bad_boundary(given, rows)


def _sizes(groups: Groups, like: Tensor) -> Tensor:
    sizes = groups.ids.new_zeros(groups.count).index_add(0, groups.ids, torch.ones_like(groups.ids))
    return along_rows(sizes, like)


def _exponentials(x: Tensor, pivots: Tensor) -> Tensor:
    """A row of -inf gives 0, and passes no derivative either way."""
    return (x - pivots).masked_fill(x == -torch.inf, -torch.inf).exp()


def _reduce(x: Tensor, groups: Groups, reduce: str) -> Tensor:
    if reduce == "sum":
        return groups.sums(x)
    sizes = _sizes(groups, x)
    if reduce == "mean":
        return groups.sums(x) / sizes.clamp(min=1)
    if reduce != "logsumexp":
        return (groups.maxima(x) if reduce == "max" else -groups.maxima(-x)).where(sizes > 0, 0)
    shifts = groups.maxima(x.detach()).nan_to_num(nan=0, posinf=0, neginf=0)
    totals = groups.sums(_exponentials(x, shifts.index_select(0, groups.ids)))
    # The logarithm of 0 would put NaN into derivatives.
    return (totals.where(totals != 0, 1).log() + shifts).where(totals != 0, -torch.inf)


def reduce(src: Tensor, given: Tensor, rows: int | None, count: int, reduce: str) -> Tensor:
    groups, bad = _groups(given, rows, count)
    out = _reduce(widen(src), groups, reduce)
    return out[:-1].masked_fill(bad, torch.nan).to(src.dtype).contiguous()


def gradient(grad: Tensor, shares: Shares) -> Tensor:
    given, rows, src, out, reduce = shares[:5]
    groups, bad = _groups(given, rows, grad.shape[0])

    def spread(table: Tensor) -> Tensor:
        spare = widen(table).new_zeros((1, *table.shape[1:]))
        return torch.cat([widen(table), spare]).index_select(0, groups.ids)

    result = spread(grad)
    if reduce == "mean":
        result = result / _sizes(groups, grad).index_select(0, groups.ids)
    elif src is not None and out is not None:
        pivots = spread(out.detach())
        if reduce == "logsumexp":
            weights = _exponentials(src, pivots)
            totals = groups.spread_sum(weights).masked_fill(weights == 0, 1)
            result = result.masked_fill(weights == 0, 0)
        else:
            weights = (src == pivots).to(pivots.dtype)
            totals = groups.spread_sum(weights)
        result = weights * (result / totals)
    bad = along_rows(groups.bad, result) if reduce == "sum" else bad
    return result.masked_fill(bad, torch.nan).to(grad.dtype).contiguous()
