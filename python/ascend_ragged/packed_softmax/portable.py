"""The softmax over packed attention scores, and its gradient, in plain PyTorch."""

import torch
from torch import Tensor

from .._core.precision import summing_type, widen
from .score_rows import ListedRows, RunningRows


def _widened(values: Tensor, scale: float) -> Tensor:
    """In float32, a product with an extreme scale would overflow or vanish."""
    extreme = scale != 0 and not 2**-40 < abs(scale) < 2**40
    return values.to(summing_type(values)) if extreme else widen(values)


def _held_by(dtype: torch.dtype, factor: float) -> float:
    """A factor that rounded to 0 or infinity would make NaN of the other."""
    limits = torch.finfo(dtype)
    return min(max(factor, limits.tiny), limits.max)


def softmax(x: Tensor, rows: ListedRows | RunningRows, scale: float, causal: bool) -> Tensor:
    if x.numel() == 0:
        return x.clone()
    # Scaling the differences rather than the scores keeps large scores accurate.
    scores = _widened(x, scale) * float((scale > 0) - (scale < 0))
    if causal:
        hidden = rows.above_diagonal(x)
        scores = scores.masked_fill(hidden, -torch.inf)
    factor = _held_by(scores.dtype, abs(scale) or 1.0)
    weights = ((scores - rows.spread_max(scores.detach())) * factor).exp()
    y = weights / rows.spread_sum(weights)
    return rows.poison_bad_rows(y.masked_fill(hidden, 0) if causal else y).to(x.dtype)


def gradient(y: Tensor, y_grad: Tensor, rows: ListedRows | RunningRows, scale: float) -> Tensor:
    p, g = _widened(y, scale), _widened(y_grad, scale)
    half = g / 2  # Or the difference could overflow.
    unscaled = p * (half - rows.spread_sum(p * half)) * 2
    return rows.poison_bad_rows(scale * unscaled).to(y.dtype)
