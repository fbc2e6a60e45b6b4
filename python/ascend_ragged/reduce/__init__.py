"""Sum, mean, maximum, minimum and log-sum-exp over groups of rows."""

from torch import Tensor

from . import operators
from .operators import grouped_reduce

__all__ = ["graph_reduce", "grouped_reduce", "segment_reduce"]


def graph_reduce(src: Tensor, index: Tensor, num_nodes: int, reduce: str) -> Tensor:
    """Reduces each column of `src` over the rows that share an `index` value, to `[num_nodes, *]`.

    An empty group gives 0, or -inf for "logsumexp". Rows that tie for a maximum or minimum share
    its gradient equally. In "logsumexp", a row of -inf has the gradient 0.

    Args:
        src: Rows of shape `[E, *]`.
        index: `[E]` int32 or int64 ids in `[0, num_nodes)`, in any order.
        num_nodes: The number of groups.
        reduce: "sum", "mean", "max", "min" or "logsumexp".
    """
    return operators.graph_reduce(src, index, num_nodes, reduce)


def segment_reduce(src: Tensor, ptr: Tensor, reduce: str) -> Tensor:
    """As `graph_reduce`, over the rows `ptr[i]:ptr[i + 1]` for every i.

    Args:
        src: Rows of shape `[E, *]`.
        ptr: int32 or int64 boundaries that start at 0, never fall and end at E.
        reduce: "sum", "mean", "max", "min" or "logsumexp".
    """
    return operators.segment_reduce(src, ptr, reduce)
