"""The edge operators are bilinear, and each one's derivatives are made of the two."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._registry import applier, below_autograd, in_backward, in_forward_mode, ops


def _run(ctx: Any, op: Callable[..., Tensor], tensors: tuple[Tensor, ...], *sizes: int) -> Tensor:
    ctx.op, ctx.sizes = op, sizes
    ctx.save_for_backward(*tensors)
    if in_forward_mode():
        ctx.save_for_forward(*tensors)
        # Zeros in place of a missing tangent would cost a call, and make NaN of an infinity.
        ctx.set_materialize_grads(False)
    return below_autograd(op, *tensors, *sizes)


def _push_forward(ctx: Any, da: Tensor | None, db: Tensor | None, *_: Any) -> Tensor:
    a, b, *edges = ctx.saved_tensors
    if db is None:
        return ctx.op(da, b, *edges, *ctx.sizes)
    from_b = ctx.op(a, db, *edges, *ctx.sizes)
    return from_b if da is None else from_b + ctx.op(da, b, *edges, *ctx.sizes)


def _aggregate_onto(
    like: Tensor, weight: Tensor, value: Tensor, src: Tensor, dst: Tensor
) -> Tensor:
    return in_backward(ops.edge_aggregate.default, weight, value, src, dst, like.shape[0])


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, value: Tensor, src: Tensor, dst: Tensor, nodes: int
    ) -> Tensor:
        return _run(ctx, ops.edge_aggregate.default, (weight, value, src, dst), nodes)

    @staticmethod
    def backward(ctx: Any, g: Tensor | None) -> tuple[Tensor | None, ...]:
        if g is None:
            return (None,) * 5
        weight, value, src, dst = ctx.saved_tensors
        wants_weight, wants_value = ctx.needs_input_grad[:2]
        return (
            in_backward(ops.edge_dot.default, g, value, src, dst) if wants_weight else None,
            _aggregate_onto(value, weight, g, dst, src) if wants_value else None,
            None,
            None,
            None,
        )

    jvp = staticmethod(_push_forward)


class _Dot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, src: Tensor, dst: Tensor) -> Tensor:
        return _run(ctx, ops.edge_dot.default, (query, key, src, dst))

    @staticmethod
    def backward(ctx: Any, g: Tensor | None) -> tuple[Tensor | None, ...]:
        if g is None:
            return (None,) * 4
        query, key, src, dst = ctx.saved_tensors
        wants_query, wants_key = ctx.needs_input_grad[:2]
        return (
            _aggregate_onto(query, g, key, src, dst) if wants_query else None,
            _aggregate_onto(key, g, query, dst, src) if wants_key else None,
            None,
            None,
        )

    jvp = staticmethod(_push_forward)


edge_aggregate = applier(_Aggregate)
edge_dot = applier(_Dot)
