"""Autograd for an operator that is linear in its first argument."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._registry import applier, below_autograd, in_backward, in_forward_mode


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        indices: Tensor | None,
        op: Callable[[Tensor, Any], Tensor],
        transpose: Callable[[Tensor, Any], Tensor],
    ) -> Tensor:
        ctx.op, ctx.transpose = op, transpose
        ctx.save_for_backward(indices)
        if in_forward_mode():
            ctx.save_for_forward(indices)
        return below_autograd(op, x, indices)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        return in_backward(ctx.transpose, g, *ctx.saved_tensors), None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Tensor:
        return ctx.op(tangent, *ctx.saved_tensors)


# apply_linear(x, indices, op, transpose) gives op(x, indices). `indices` may be None.
apply_linear = applier(_Linear)
