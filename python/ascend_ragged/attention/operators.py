"""The operator behind the three kinds of attention, and the one for its gradients."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._core import torch_private
from .._core.checks import check_npu_float
from .._core.registry import Operator
from . import checks, native, portable
from .inputs import DIFFERENTIABLE, SCHEMA, UPSTREAM_SCHEMA, Gradients, Inputs, Results, Upstream

_INPUTS = len(Inputs._fields)


def _fake_results(x: Inputs) -> tuple[Tensor, ...]:
    (nodes, heads), nothing = x.target.shape[:2], (0,)
    shapes = (
        (nodes, heads, x.messages.shape[2]),
        (heads, nodes, *x.edge_attr.shape[1:]) if x.sums_edges else nothing,
        (x.graph.edge_rows(), heads) if x.return_weights else nothing,
        (nodes, heads),
        (nodes, heads),
    )
    return tuple(x.target.new_empty(shape, dtype=x.wide_type) for shape in shapes)


def _fake_gradients(x: Inputs, upstream: Upstream) -> Gradients:
    named = zip(DIFFERENTIABLE, x, strict=False)
    return {name: t.new_empty(t.shape) for name, t in named if isinstance(t, Tensor)}


def _listed(find: Callable[..., Gradients], x: Inputs, upstream: Upstream) -> tuple[Tensor, ...]:
    """An argument that gets no gradient has an empty tensor in its place."""
    found = find(x, upstream)
    return tuple(
        x.target.new_empty(0)
        if not isinstance(given, Tensor) or (name == "edge_attr" and not upstream.wants_edge_attr)
        else found[name].to(given.dtype).contiguous()
        for name, given in zip(DIFFERENTIABLE, x, strict=False)
    )


class _Derivative(tuple[Any, ...]):
    """The Inputs, then the Results that the gradients need."""

    def backward(self, wanted: Sequence[bool], grads: Sequence[Any]) -> list[Tensor | None]:
        x, (out, weights, shift, total) = Inputs._make(self[:_INPUTS]), self[_INPUTS:]
        upstream = Upstream(
            *(out, weights, shift, total),
            grad_out=torch.zeros_like(out) if grads[0] is None else grads[0],
            grad_sums=grads[1] if x.sums_edges else None,
            grad_weights=grads[2] if x.return_weights else None,
            wants_edge_attr=wanted[DIFFERENTIABLE.index("edge_attr")],
        )
        # The kernels' gradients cannot be differentiated in their turn.
        if torch.is_grad_enabled() or torch_private.in_forward_mode():
            found = _listed(portable.gradients, x, upstream)
        else:
            found = _attention_backward(*x, *upstream)
        return [grad if wants else None for grad, wants in zip(found, wanted, strict=True)]


def _derivative(results: Sequence[Tensor], x: Inputs) -> _Derivative:
    out, _, weights, shift, total = results
    return _Derivative((*x._replace(edge_index=None), out, weights, shift, total))


_FORWARD = Operator(
    read=lambda *args: (Inputs._make(args),),
    check=checks.check,
    check_values=lambda x, *_: x.graph.check_ids(x.op),
    raises_on_cpu=False,
    check_npu=lambda x, *_: check_npu_float(x.op, "a float argument", x.target),
    fake=_fake_results,
    portable=portable.attend,
    on_cpu=native.attend,
    on_npu=native.attend,
)
attention = replace(
    _FORWARD, differentiable=DIFFERENTIABLE, derivative=_derivative, has_jvp=False
).define(f"_attention({SCHEMA}) -> ({', '.join(f'Tensor {name}' for name in Results._fields)})")

_attention_backward = replace(
    _FORWARD,
    read=lambda *args: (Inputs._make(args[:_INPUTS]), Upstream._make(args[_INPUTS:])),
    fake=partial(_listed, _fake_gradients),
    portable=partial(_listed, portable.gradients),
    on_cpu=partial(_listed, native.gradients),
    on_npu=partial(_listed, native.gradients),
).define(
    f"_attention_backward({SCHEMA}, {UPSTREAM_SCHEMA}) "
    f"-> ({', '.join(['Tensor'] * len(DIFFERENTIABLE))})"
)
