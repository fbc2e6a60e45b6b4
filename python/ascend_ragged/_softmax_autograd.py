"""The autograd Functions that pair a softmax over groups with its gradient operator.

With S the sum over a group, spread back over it, the gradient is G(y, g) = y * (g - S(y * g)).
The Jacobian is symmetric, so G also pushes tangents forward.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ._precision import widen
from ._registry import applier, below_autograd, in_backward, in_forward_mode


@dataclass(frozen=True)
class SoftmaxKind:
    """One way of grouping. `groups` is its tensor, if any, and `options` its other arguments."""

    softmax: Callable[..., Tensor]  # (x, groups, *options)
    gradient: Callable[..., Tensor]  # (y, g, groups, *options)
    spread_sum: Callable[..., Tensor]  # (values, groups, *options): S, in plain PyTorch
    scale: Callable[..., float] = lambda *_: 1.0  # (*options): a factor of G


def _save(ctx: Any, kind: SoftmaxKind, options: tuple[Any, ...], *tensors: Tensor | None) -> None:
    ctx.kind = kind
    ctx.options = options
    ctx.save_for_backward(*tensors)
    if in_forward_mode():
        ctx.save_for_forward(*tensors)


class Softmax(torch.autograd.Function):
    # forward takes ctx because a separate setup_context quadruples the cost of a call.
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, groups: Tensor | None, kind: SoftmaxKind, options: tuple[Any, ...]
    ) -> Tensor:
        y = below_autograd(kind.softmax, x, groups, *options)
        _save(ctx, kind, options, y, groups)
        return y

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        y, groups = ctx.saved_tensors
        return in_backward(ctx.kind.gradient, y, g, groups, *ctx.options), None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Tensor:
        y, groups = ctx.saved_tensors
        return ctx.kind.gradient(y, tangent, groups, *ctx.options)


class SoftmaxGradient(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        y: Tensor,
        g: Tensor,
        groups: Tensor | None,
        kind: SoftmaxKind,
        options: tuple[Any, ...],
    ) -> Tensor:
        _save(ctx, kind, options, y, g, groups)
        return below_autograd(kind.gradient, y, g, groups, *options)

    @staticmethod
    def backward(ctx: Any, h: Tensor) -> tuple[Tensor | None, ...]:
        y, g, groups = ctx.saved_tensors
        grad_y = grad_g = None
        if ctx.needs_input_grad[1]:
            grad_g = ctx.kind.gradient(y, h, groups, *ctx.options)
        if ctx.needs_input_grad[0]:
            dtype = y.dtype
            y, g, h = map(widen, (y, g, h))
            sum_yg, sum_yh = (ctx.kind.spread_sum(y * v, groups, *ctx.options) for v in (g, h))
            grad_y = (ctx.kind.scale(*ctx.options) * (h * (g - sum_yg) - g * sum_yh)).to(dtype)
        return grad_y, grad_g, None, None, None

    @staticmethod
    def jvp(ctx: Any, dy: Tensor, dg: Tensor, *_: Any) -> Tensor:
        y, g, groups = ctx.saved_tensors
        dtype = y.dtype
        y, g, dy, dg = map(widen, (y, g, dy, dg))
        sum_yg = ctx.kind.spread_sum(y * g, groups, *ctx.options)
        sum_change = ctx.kind.spread_sum(dy * g + y * dg, groups, *ctx.options)
        change = dy * (g - sum_yg) + y * (dg - sum_change)
        return (ctx.kind.scale(*ctx.options) * change).to(dtype)


apply_softmax = applier(Softmax)
apply_gradient = applier(SoftmaxGradient)
