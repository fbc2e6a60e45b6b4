"""The softmax over packed attention scores, and its gradient, in plain PyTorch."""

import torch
from torch import Tensor

from .._precision import widen
from .score_rows import ListedRows, RunningRows


def softmax(x: Tensor, rows: ListedRows | RunningRows, scale: float, causal: bool) -> Tensor:
    if x.numel() == 0:
        return x.clone()
    # Scaling the differences rather than the scores keeps large scores accurate.
    scores = widen(x) * float((scale > 0) - (scale < 0))
    if causal:
        hidden = rows.above_diagonal(x)
        scores = scores.masked_fill(hidden, -torch.inf)
    weights = ((scores - rows.spread_max(scores.detach())) * (abs(scale) or 1.0)).exp()
    y = weights / rows.spread_sum(weights)
    return rows.poison_bad_rows(y.masked_fill(hidden, 0) if causal else y).to(x.dtype)


def gradient(y: Tensor, y_grad: Tensor, rows: ListedRows | RunningRows, scale: float) -> Tensor:
    p, g = widen(y), widen(y_grad)
    return rows.poison_bad_rows(scale * p * (g - rows.spread_sum(p * g))).to(y.dtype)
