"""The graph operators' derivatives."""

from torch import Tensor

from .._registry import ops
from .._softmax_autograd import SoftmaxKind, apply_gradient, apply_softmax
from .groups import Groups

_BY_INDEX = SoftmaxKind(
    softmax=lambda x, index, nodes: ops.graph_softmax.default(x, index, nodes),
    gradient=lambda y, g, index, nodes: ops.graph_softmax_grad.default(index, y, g, nodes),
    spread_sum=lambda values, index, nodes: Groups.by_index(index, nodes).spread_sum(values),
)
_BY_PTR = SoftmaxKind(
    softmax=lambda x, ptr: ops.segment_softmax.default(x, ptr),
    gradient=lambda y, g, ptr: ops.segment_softmax_grad.default(ptr, y, g),
    spread_sum=lambda values, ptr: Groups.by_ptr(ptr, values.shape[0]).spread_sum(values),
)


def graph_softmax(src: Tensor, index: Tensor, num_nodes: int | None = None) -> Tensor:
    return apply_softmax(src, index, _BY_INDEX, (num_nodes,))


def graph_softmax_grad(
    index: Tensor, softmax_out: Tensor, grad_output: Tensor, node_num: int | None = None
) -> Tensor:
    return apply_gradient(softmax_out, grad_output, index, _BY_INDEX, (node_num,))


def segment_softmax(src: Tensor, ptr: Tensor) -> Tensor:
    return apply_softmax(src, ptr, _BY_PTR, ())


def segment_softmax_grad(ptr: Tensor, softmax_out: Tensor, grad_output: Tensor) -> Tensor:
    return apply_gradient(softmax_out, grad_output, ptr, _BY_PTR, ())
