"""Derivatives that several families share.

With S the sum over a group, spread back over it, a softmax's gradient is
G(y, g) = scale * y * (g - S(y * g)). Its Jacobian is symmetric, so G also pushes tangents forward.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .precision import widen


class Linear(NamedTuple):
    """Of an operator that is linear in one argument. Both functions take `indices` second."""

    indices: Tensor | None
    op: Callable[..., Tensor]
    transpose: Callable[..., Tensor]

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (self.transpose(grad, self.indices),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        return self.op(tangents[0], self.indices)


class Softmax(NamedTuple):
    y: Tensor
    gradient: Callable[..., Tensor]  # G(y, g, groups, grouping)
    groups: Tensor | None = None  # The ids or the boundaries, where those are a tensor.
    grouping: Tensor | None = None

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (self.gradient(self.y, grad, self.groups, self.grouping),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        return self.gradient(self.y, tangents[0], self.groups, self.grouping)


class SoftmaxGradient(NamedTuple):
    y: Tensor
    g: Tensor
    unscaled: Callable[..., Tensor]  # G(y, g, groups, grouping) for a scale of 1
    groups: Tensor | None = None
    grouping: Tensor | None = None
    scale: float = 1.0

    def _spread_sum(self, values: Tensor) -> Tensor:
        """S(v) is v - G(1, v), so the gradient's own kernels serve."""
        return values - self.unscaled(torch.ones_like(values), values, self.groups, self.grouping)

    def _by_y(self, y: Tensor, g: Tensor, h: Tensor) -> Tensor:
        """h * (g - S(y * g)) - g * S(y * h), arranged to allocate little.

        The kernels give v - S(v). The spare y * g * h in one term cancels that in the other.
        """
        ones, rest = torch.ones_like(y), (self.groups, self.grouping)
        first = self.unscaled(ones, y * g, *rest).add_(g).addcmul_(y, g, value=-2)
        return self.unscaled(ones, y * h, *rest).mul_(g).addcmul_(h, first)

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor | None, ...]:
        y, g, h = map(widen, (self.y, self.g, grad))
        of_y = self._by_y(y, g, h) if wanted[0] else None
        of_g = self.unscaled(y, h, self.groups, self.grouping) if wanted[1] else None
        return tuple(None if d is None else self._scaled(d) for d in (of_y, of_g))

    def jvp(self, tangents: Sequence[Tensor | None]) -> Tensor:
        y, g = widen(self.y), widen(self.g)
        dy, dg = (torch.zeros_like(y) if t is None else widen(t) for t in tangents)
        change = dy * (g - self._spread_sum(y * g)) + y * (dg - self._spread_sum(dy * g + y * dg))
        return self._scaled(change)

    def _scaled(self, values: Tensor) -> Tensor:
        return (values if self.scale == 1 else self.scale * values).to(self.y.dtype)
