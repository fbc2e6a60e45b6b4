"""The schemas of the softmax over groups and of its logarithm, which have one shape."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from .._core.derivatives import Softmax, SoftmaxGradient
from .._core.registry import Function, Operator, dense_like
from ..grouping import group
from ..grouping.groups import Groups
from . import portable
from .checks import Names
from .derivatives import LogSoftmaxGradient, of_log_softmax


class Operators(NamedTuple):
    graph: Function
    graph_grad: Function
    segment: Function
    segment_grad: Function


class _Formulas(NamedTuple):
    forward: Callable[[Tensor, Groups], Tensor]
    gradient: Callable[[Tensor, Tensor, Groups], Tensor]
    derivative: Callable[..., Any]  # Of y, src, the forward and gradient calls, and the groups.
    second_derivative: Callable[..., Any]


def _define_by_index(kind: str, grad_prefix: str, formulas: _Formulas) -> tuple[Function, Function]:
    """Each has a twin that takes a grouping, so that training on an NPU groups the ids once."""
    names = Names(f"graph_{kind}", "src")
    grad_names = Names(f"graph_{kind}_grad", "softmax_out", "node_num")

    def again(nodes: int | None, src: Tensor, index: Tensor, grouping: Tensor | None) -> Tensor:
        return (
            graph(src, index, nodes) if grouping is None else grouped(src, index, nodes, grouping)
        )

    def gradient(
        nodes: int | None, y: Tensor, g: Tensor, index: Tensor, grouping: Tensor | None
    ) -> Tensor:
        if grouping is None:
            return graph_grad(index, y, g, nodes)
        return grouped_grad(index, y, g, nodes, grouping)

    forward = Operator(
        check=lambda src, index, nodes, grouping=None: names.by_index(
            src, None, index, nodes, grouping
        ),
        check_values=lambda src, index, nodes, *_: names.ids(index, nodes),
        check_npu=lambda src, index, *_: names.npu(src, index),
        fake=dense_like,
        portable=lambda src, index, nodes, *_: formulas.forward(src, Groups.by_index(index, nodes)),
        differentiable=["src"],
        derivative=lambda y, src, index, nodes, grouping=None: formulas.derivative(
            y, src, partial(again, nodes), partial(gradient, nodes), index, grouping
        ),
    )
    arguments = "Tensor src, Tensor index, SymInt? num_nodes"
    graph = replace(
        forward,
        training_on_npu=lambda src, index, nodes: grouped(src, index, nodes, group(index, nodes)),
    ).define(f"graph_{kind}({arguments}=None) -> Tensor")
    grouped: Function = replace(forward, on_cpu=lambda *args: graph(*args[:-1])).define(
        f"_grouped_{kind}({arguments}, Tensor grouping) -> Tensor"
    )

    backward = Operator(
        check=lambda index, y, g, nodes, grouping=None: grad_names.by_index(
            y, g, index, nodes, grouping
        ),
        check_values=lambda index, y, g, nodes, *_: grad_names.ids(index, nodes),
        check_npu=lambda index, y, *_: grad_names.npu(y, index),
        fake=lambda index, y, *_: dense_like(y),
        portable=lambda index, y, g, nodes, *_: formulas.gradient(
            y, g, Groups.by_index(index, nodes)
        ),
        differentiable=["softmax_out", "grad_output"],
        derivative=lambda _, index, y, g, nodes, grouping=None: formulas.second_derivative(
            y, g, partial(gradient, nodes), index, grouping
        ),
    )
    arguments = "Tensor index, Tensor softmax_out, Tensor grad_output, SymInt? node_num"
    graph_grad = backward.define(f"{grad_prefix}graph_{kind}_grad({arguments}=None) -> Tensor")
    grouped_grad = replace(backward, on_cpu=lambda *args: graph_grad(*args[:-1])).define(
        f"_grouped_{kind}_grad({arguments}, Tensor grouping) -> Tensor"
    )
    return graph, graph_grad


def _define_by_ptr(kind: str, grad_prefix: str, formulas: _Formulas) -> tuple[Function, Function]:
    names = Names(f"segment_{kind}", "src")
    grad_names = Names(f"segment_{kind}_grad", "softmax_out")

    def again(src: Tensor, ptr: Tensor, _: None) -> Tensor:
        return segment(src, ptr)

    def gradient(y: Tensor, g: Tensor, ptr: Tensor, _: None) -> Tensor:
        return segment_grad(ptr, y, g)

    segment = Operator(
        check=lambda src, ptr: names.by_ptr(src, None, ptr),
        check_values=lambda src, ptr: names.boundaries(ptr, src),
        check_npu=lambda src, ptr: names.npu(src),
        fake=dense_like,
        portable=lambda src, ptr: formulas.forward(src, Groups.by_ptr(ptr, src.shape[0])),
        differentiable=["src"],
        derivative=lambda y, src, ptr: formulas.derivative(y, src, again, gradient, ptr),
    ).define(f"segment_{kind}(Tensor src, Tensor ptr) -> Tensor")

    segment_grad = Operator(
        check=lambda ptr, y, g: grad_names.by_ptr(y, g, ptr),
        check_values=lambda ptr, y, g: grad_names.boundaries(ptr, y),
        check_npu=lambda ptr, y, g: grad_names.npu(y),
        fake=lambda ptr, y, g: dense_like(y),
        portable=lambda ptr, y, g: formulas.gradient(y, g, Groups.by_ptr(ptr, y.shape[0])),
        differentiable=["softmax_out", "grad_output"],
        derivative=lambda _, ptr, y, g: formulas.second_derivative(y, g, gradient, ptr),
    ).define(
        f"{grad_prefix}segment_{kind}_grad(Tensor ptr, Tensor softmax_out, "
        "Tensor grad_output) -> Tensor"
    )
    return segment, segment_grad


def _of_softmax(y: Tensor, src: Tensor, forward: Function, *rest: Any) -> Softmax:
    return Softmax(y, *rest)


def _define(*args: Any) -> Operators:
    return Operators(*_define_by_index(*args), *_define_by_ptr(*args))


softmax = _define(
    "softmax", "", _Formulas(portable.softmax, portable.gradient, _of_softmax, SoftmaxGradient)
)
log_softmax = _define(
    "log_softmax",
    "_",
    _Formulas(portable.log_softmax, portable.log_gradient, of_log_softmax, LogSoftmaxGradient),
)
