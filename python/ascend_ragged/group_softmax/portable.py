"""The softmax over groups, its logarithm and their gradients, in plain PyTorch."""

from torch import Tensor

from .._core.precision import widen
from ..grouping.groups import Groups


def softmax(src: Tensor, groups: Groups) -> Tensor:
    x = widen(src)
    weights = (x - groups.spread_max(x.detach())).exp()
    y = weights / groups.spread_sum(weights)
    return groups.poison_bad_rows(y).to(src.dtype).contiguous()


def gradient(softmax_out: Tensor, grad_output: Tensor, groups: Groups) -> Tensor:
    y, g = widen(softmax_out), widen(grad_output)
    half = g / 2  # Or the difference could overflow.
    grad = y * (half - groups.spread_sum(y * half)) * 2
    return groups.poison_bad_rows(grad).to(softmax_out.dtype).contiguous()


def log_softmax(src: Tensor, groups: Groups) -> Tensor:
    x = widen(src)
    shifted = x - groups.spread_max(x.detach())
    y = shifted - groups.spread_sum(shifted.exp()).log()
    return groups.poison_bad_rows(y).to(src.dtype).contiguous()


def log_gradient(softmax_out: Tensor, grad_output: Tensor, groups: Groups) -> Tensor:
    y, g = widen(softmax_out), widen(grad_output)
    grad = g - y.exp() * groups.spread_sum(g)
    return groups.poison_bad_rows(grad).to(softmax_out.dtype).contiguous()
