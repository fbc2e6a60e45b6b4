"""The schemas of the softmax over groups. Those by index have twins that take a grouping."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from .._core.derivatives import Softmax, SoftmaxGradient
from .._core.registry import Operator, dense_like
from ..grouping import group
from ..grouping.groups import Groups
from . import portable
from .checks import Names

_GRAPH = Names("graph_softmax", "src")
_GRAPH_GRAD = Names("graph_softmax_grad", "softmax_out", "node_num")
_SEGMENT = Names("segment_softmax", "src")
_SEGMENT_GRAD = Names("segment_softmax_grad", "softmax_out")


def _gradient_by_index(nodes: int | None) -> Callable[..., Tensor]:
    def gradient(y: Tensor, g: Tensor, index: Tensor, grouping: Tensor | None) -> Tensor:
        if grouping is None:
            return graph_softmax_grad(index, y, g, nodes)
        return _grouped_softmax_grad(index, y, g, nodes, grouping)

    return gradient


def _gradient_by_ptr(y: Tensor, g: Tensor, ptr: Tensor, _: None) -> Tensor:
    return segment_softmax_grad(ptr, y, g)


def _group_once(src: Tensor, index: Tensor, nodes: int | None) -> Tensor:
    return _grouped_softmax(src, index, nodes, group(index, nodes))


_by_index = Operator(
    check=lambda src, index, nodes, grouping=None: _GRAPH.by_index(
        src, None, index, nodes, grouping
    ),
    check_values=lambda src, index, nodes, *_: _GRAPH.ids(index, nodes),
    check_npu=lambda src, index, *_: _GRAPH.npu(src, index),
    fake=dense_like,
    portable=lambda src, index, nodes, *_: portable.softmax(src, Groups.by_index(index, nodes)),
    differentiable=["src"],
    derivative=lambda y, src, index, nodes, grouping=None: Softmax(
        y, _gradient_by_index(nodes), index, grouping
    ),
)
graph_softmax = replace(_by_index, training_on_npu=_group_once).define(
    "graph_softmax(Tensor src, Tensor index, SymInt? num_nodes=None) -> Tensor"
)
_grouped_softmax = replace(_by_index, on_cpu=lambda *args: graph_softmax(*args[:-1])).define(
    "_grouped_softmax(Tensor src, Tensor index, SymInt? num_nodes, Tensor grouping) -> Tensor"
)

_grad_by_index = Operator(
    check=lambda index, y, g, nodes, grouping=None: _GRAPH_GRAD.by_index(
        y, g, index, nodes, grouping
    ),
    check_values=lambda index, y, g, nodes, *_: _GRAPH_GRAD.ids(index, nodes),
    check_npu=lambda index, y, *_: _GRAPH_GRAD.npu(y, index),
    fake=lambda index, y, *_: dense_like(y),
    portable=lambda index, y, g, nodes, *_: portable.gradient(y, g, Groups.by_index(index, nodes)),
    differentiable=["softmax_out", "grad_output"],
    derivative=lambda _, index, y, g, nodes, grouping=None: SoftmaxGradient(
        y, g, _gradient_by_index(nodes), index, grouping
    ),
)
graph_softmax_grad = _grad_by_index.define(
    "graph_softmax_grad(Tensor index, Tensor softmax_out, Tensor grad_output, "
    "SymInt? node_num=None) -> Tensor"
)
_grouped_softmax_grad = replace(
    _grad_by_index, on_cpu=lambda *args: graph_softmax_grad(*args[:-1])
).define(
    "_grouped_softmax_grad(Tensor index, Tensor softmax_out, Tensor grad_output, "
    "SymInt? node_num, Tensor grouping) -> Tensor"
)

segment_softmax = Operator(
    check=lambda src, ptr: _SEGMENT.by_ptr(src, None, ptr),
    check_values=lambda src, ptr: _SEGMENT.boundaries(ptr, src),
    check_npu=lambda src, ptr: _SEGMENT.npu(src),
    fake=dense_like,
    portable=lambda src, ptr: portable.softmax(src, Groups.by_ptr(ptr, src.shape[0])),
    differentiable=["src"],
    derivative=lambda y, src, ptr: Softmax(y, _gradient_by_ptr, ptr),
).define("segment_softmax(Tensor src, Tensor ptr) -> Tensor")

segment_softmax_grad = Operator(
    check=lambda ptr, y, g: _SEGMENT_GRAD.by_ptr(y, g, ptr),
    check_values=lambda ptr, y, g: _SEGMENT_GRAD.boundaries(ptr, y),
    check_npu=lambda ptr, y, g: _SEGMENT_GRAD.npu(y),
    fake=lambda ptr, y, g: dense_like(y),
    portable=lambda ptr, y, g: portable.gradient(y, g, Groups.by_ptr(ptr, y.shape[0])),
    differentiable=["softmax_out", "grad_output"],
    derivative=lambda _, ptr, y, g: SoftmaxGradient(y, g, _gradient_by_ptr, ptr),
).define("segment_softmax_grad(Tensor ptr, Tensor softmax_out, Tensor grad_output) -> Tensor")
