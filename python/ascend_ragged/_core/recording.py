"""The one autograd Function, which records a call of any operator."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from . import torch_private


class Derivative(Protocol):
    """A named tuple of what a call's derivative needs. Autograd saves the tensors in it.

    For forward mode it has `jvp(tangents)` too, which gives the results' change from a tangent or
    None for each differentiable argument.
    """

    def __iter__(self) -> Iterator[Any]: ...

    def backward(self, wanted: Sequence[bool], grad: Any, /) -> Sequence[Tensor | None]:
        """A gradient for each differentiable argument. Several results have a tuple as `grad`."""


def _restore(ctx: Any) -> Any:
    kind, others, places = ctx.derivative
    fields = others.copy()
    for place, tensor in zip(places, ctx.saved_tensors, strict=True):
        fields[place] = tensor
    return tuple.__new__(kind, fields)


class _Call(torch.autograd.Function):
    # forward takes ctx because a separate setup_context quadruples the cost of a call.
    @staticmethod
    def forward(ctx: Any, call: tuple[Any, Any], *args: Any) -> Any:
        operator, compute = call
        result = compute(*args)
        # Zeros in place of a missing tangent would cost a call, and make NaN of an infinity.
        ctx.set_materialize_grads(False)
        derivative = operator.derivative(result, *args)
        others, tensors, saved = list(derivative), [], []
        for at, field in enumerate(others):
            if Tensor in type(field).__mro__:  # Quicker than isinstance, given Tensor's metaclass.
                # Autograd cannot save a tensor that was made in inference mode.
                tensors.append(field.clone() if field.is_inference() else field)
                saved.append(at)
                others[at] = None
        ctx.derivative = type(derivative), others, saved
        ctx.places = operator.places
        ctx.save_for_backward(*tensors)
        if torch_private.in_forward_mode():
            ctx.save_for_forward(*tensors)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        needed, places = ctx.needs_input_grad, ctx.places
        gradients: list[Tensor | None] = [None] * len(needed)
        if grads[0] is not None or any(grad is not None for grad in grads):
            wanted = [needed[1 + place] for place in places]
            found = _restore(ctx).backward(wanted, grads[0] if len(grads) == 1 else grads)
            for place, gradient in zip(places, found, strict=True):
                gradients[1 + place] = gradient
        return tuple(gradients)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        return _restore(ctx).jvp([tangents[1 + place] for place in ctx.places])


record = torch_private.without_preamble(_Call)
