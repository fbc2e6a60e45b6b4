"""The derivatives of the log-softmax.

With S the sum over a group, spread back over it, its gradient is G(y, g) = g - exp(y) * S(g).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.precision import widen


def _spread_sum(of: "LogSoftmax | LogSoftmaxGradient", values: Tensor) -> Tensor:
    """S(v) is v - G(0, v), so the gradient's own kernels serve."""
    return values - of.gradient(torch.zeros_like(values), values, of.groups, of.grouping)


class LogSoftmax(NamedTuple):
    y: Tensor
    gradient: Callable[..., Tensor]  # G(y, g, groups, grouping)
    groups: Tensor  # The ids or the boundaries.
    grouping: Tensor | None = None

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (self.gradient(self.y, grad, self.groups, self.grouping),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        change = widen(tangents[0])
        return (change - _spread_sum(self, widen(self.y).exp() * change)).to(self.y.dtype)


class HalfLogSoftmax(NamedTuple):
    """exp would magnify the rounding of a half-precision y, so y is computed again in float32."""

    src: Tensor
    forward: Callable[..., Tensor]  # y(src, groups, grouping)
    gradient: Callable[..., Tensor]
    groups: Tensor
    grouping: Tensor | None = None

    def _wide(self) -> LogSoftmax:
        y = self.forward(widen(self.src), self.groups, self.grouping)
        return LogSoftmax(y, self.gradient, self.groups, self.grouping)

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (self._wide().backward(wanted, widen(grad))[0].to(self.src.dtype),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        return self._wide().jvp(tangents).to(self.src.dtype)


def of_log_softmax(
    y: Tensor, src: Tensor, forward: Callable[..., Tensor], *rest: Any
) -> LogSoftmax | HalfLogSoftmax:
    return HalfLogSoftmax(src, forward, *rest) if y.element_size() == 2 else LogSoftmax(y, *rest)


class LogSoftmaxGradient(NamedTuple):
    y: Tensor
    g: Tensor
    gradient: Callable[..., Tensor]
    groups: Tensor
    grouping: Tensor | None = None

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor | None, ...]:
        weighted = widen(self.y).exp() * grad
        of_y = -weighted * _spread_sum(self, widen(self.g)) if wanted[0] else None
        of_g = grad - _spread_sum(self, weighted) if wanted[1] else None
        return tuple(None if d is None else d.to(self.y.dtype) for d in (of_y, of_g))

    def jvp(self, tangents: Sequence[Tensor | None]) -> Tensor:
        y = widen(self.y)
        dy, dg = (torch.zeros_like(y) if t is None else widen(t) for t in tangents)
        change = dg - y.exp() * (_spread_sum(self, dg) + dy * _spread_sum(self, widen(self.g)))
        return change.to(self.y.dtype)
