"""Softmax over the edges of a graph, grouped by node id or by boundaries."""

from torch import Tensor

from .operators import log_softmax, softmax


def graph_softmax(src: Tensor, index: Tensor, num_nodes: int | None = None) -> Tensor:
    """Normalises each column of `src` over the rows that share an `index` value.

    Args:
        src: Scores of shape `[E, *]`.
        index: `[E]` int32 or int64 node ids in `[0, num_nodes)`, in any order.
        num_nodes: The bound that the ids are checked against. Leaving it out costs no sync.
    """
    return softmax.graph(src, index, num_nodes)


def graph_softmax_grad(
    index: Tensor, softmax_out: Tensor, grad_output: Tensor, node_num: int | None = None
) -> Tensor:
    """The gradient of `graph_softmax`: `y * (g - sum over the group of y * g)`.

    Args:
        index: The ids that `graph_softmax` was given.
        softmax_out: Its result, y.
        grad_output: The gradient g with respect to y, of the same shape and dtype.
        node_num: As `num_nodes`.
    """
    return softmax.graph_grad(index, softmax_out, grad_output, node_num)


def segment_softmax(src: Tensor, ptr: Tensor) -> Tensor:
    """Normalises each column of `src` over the rows `ptr[i]:ptr[i + 1]`, for every i.

    Args:
        src: Scores of shape `[E, *]`.
        ptr: int32 or int64 boundaries that start at 0, never fall and end at E.
    """
    return softmax.segment(src, ptr)


def segment_softmax_grad(ptr: Tensor, softmax_out: Tensor, grad_output: Tensor) -> Tensor:
    """The gradient of `segment_softmax`: `y * (g - sum over the segment of y * g)`.

    Args:
        ptr: The boundaries that `segment_softmax` was given.
        softmax_out: Its result, y.
        grad_output: The gradient g with respect to y, of the same shape and dtype.
    """
    return softmax.segment_grad(ptr, softmax_out, grad_output)


def graph_log_softmax(src: Tensor, index: Tensor, num_nodes: int | None = None) -> Tensor:
    """The logarithm of `graph_softmax`, which stays right where that underflows."""
    return log_softmax.graph(src, index, num_nodes)


def segment_log_softmax(src: Tensor, ptr: Tensor) -> Tensor:
    """The logarithm of `segment_softmax`, which stays right where that underflows."""
    return log_softmax.segment(src, ptr)
