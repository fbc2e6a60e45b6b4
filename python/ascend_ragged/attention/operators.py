"""The operator behind the three kinds of attention, and the one for its gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core import torch_private
from .._core.registry import Operator
from . import checks, native, portable
from .inputs import DIFFERENTIABLE, SCHEMA, UPSTREAM_SCHEMA, Gradients, Inputs, Results, Upstream

_INPUTS = len(Inputs._fields)


def _forward(function: Callable[[Inputs], Any]) -> Callable[..., Any]:
    return lambda *args: function(Inputs(*args))


def _backward(function: Callable[[Inputs, Upstream], Any]) -> Callable[..., Any]:
    return lambda *args: function(Inputs(*args[:_INPUTS]), Upstream(*args[_INPUTS:]))


def _fake_results(x: Inputs) -> tuple[Tensor, ...]:
    (nodes, heads), nothing = x.target.shape[:2], (0,)
    shapes = (
        (nodes, heads, x.messages.shape[2]),
        (heads, nodes, x.edge_attr.shape[1])
        if x.sums_edges and x.edge_attr is not None
        else nothing,
        (x.graph.edge_rows, heads) if x.return_weights else nothing,
        (nodes, heads),
        (nodes, heads),
    )
    return tuple(x.target.new_empty(shape) for shape in shapes)


def _with_gradients(x: Inputs, upstream: Upstream) -> dict[str, Tensor]:
    given = {name: getattr(x, name) for name in DIFFERENTIABLE if getattr(x, name) is not None}
    return {name: t for name, t in given.items() if name != "edge_attr" or upstream.wants_edge_attr}


def _in_order(function: Callable[[Inputs, Upstream], Gradients]) -> Callable[..., Any]:
    """An argument that gets no gradient has an empty tensor in its place."""

    def listed(x: Inputs, upstream: Upstream) -> tuple[Tensor, ...]:
        found, wanted = function(x, upstream), _with_gradients(x, upstream)
        return tuple(
            found[name].contiguous() if name in wanted else x.target.new_empty(0)
            for name in DIFFERENTIABLE
        )

    return _backward(listed)


class _Derivative(tuple[Any, ...]):
    """The Inputs, then the Results that the gradients need."""

    def __new__(cls, *fields: Any) -> "_Derivative":
        return super().__new__(cls, fields)

    def backward(self, wanted: Sequence[bool], grads: Sequence[Any]) -> list[Tensor | None]:
        x, (out, weights, shift, total) = Inputs(*self[:_INPUTS]), self[_INPUTS:]
        upstream = Upstream(
            out,
            weights,
            shift,
            total,
            torch.zeros_like(out) if grads[0] is None else grads[0],
            grads[1] if x.sums_edges else None,
            grads[2] if x.return_weights else None,
            wanted[DIFFERENTIABLE.index("edge_attr")],
        )
        # The kernels' gradients cannot be differentiated in their turn.
        again = torch.is_grad_enabled() or torch_private.in_forward_mode()
        found = (_portable_backward if again else _attention_backward)(*x, *upstream)
        return [grad if wants else None for grad, wants in zip(found, wanted, strict=True)]


def _derivative(results: Sequence[Tensor], *args: Any) -> _Derivative:
    out, _, weights, shift, total = results
    return _Derivative(*Inputs(*args)._replace(edge_index=None), out, weights, shift, total)


_native_forward = _forward(lambda x: tuple(native.attend(x)))
attention = Operator(
    check=_forward(checks.check),
    check_values=_forward(checks.check_ids),
    raises_on_cpu=False,
    check_npu=_forward(checks.check_on_npu),
    fake=_forward(_fake_results),
    portable=_forward(lambda x: tuple(portable.attend(x))),
    differentiable=DIFFERENTIABLE,
    derivative=_derivative,
    has_jvp=False,
    on_cpu=_native_forward,
    on_npu=_native_forward,
).define(f"_attention({SCHEMA}) -> ({', '.join(f'Tensor {name}' for name in Results._fields)})")

_portable_backward = _in_order(portable.gradients)
_attention_backward = Operator(
    check=_backward(checks.check),
    check_values=_backward(checks.check_ids),
    raises_on_cpu=False,
    check_npu=_backward(checks.check_on_npu),
    fake=_in_order(
        lambda *args: {name: t.new_empty(t.shape) for name, t in _with_gradients(*args).items()}
    ),
    portable=_portable_backward,
    on_cpu=_in_order(native.gradients),
    on_npu=_in_order(native.gradients),
).define(
    f"_attention_backward({SCHEMA}, {UPSTREAM_SCHEMA}) "
    f"-> ({', '.join(['Tensor'] * len(DIFFERENTIABLE))})"
)
