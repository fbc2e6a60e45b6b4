"""Softmax over attention scores that are packed as one `[head_num, L, L]` block a sequence."""

from collections.abc import Sequence

from torch import Tensor

from . import operators


def fast_softmax(
    x: Tensor, q_seq_len: Sequence[int], head_num: int, *, scale: float = 1.0, causal: bool = False
) -> Tensor:
    """The softmax of `scale * x` along the last axis of each packed block.

    Args:
        x: Flat scores: one `[head_num, L, L]` block after another.
        q_seq_len: Each block's L. Zero is allowed.
        head_num: Heads in each block.
        scale: Applied to the scores first.
        causal: Leaves out the scores above the diagonal, and gives 0 there.
    """
    return operators.fast_softmax(x, q_seq_len, head_num, scale, causal)


def fast_softmax_grad(
    y: Tensor, y_grad: Tensor, q_seq_len: Sequence[int], head_num: int, *, scale: float = 1.0
) -> Tensor:
    """The gradient of `fast_softmax`: `scale * y * (y_grad - sum over the row of y * y_grad)`."""
    return operators.fast_softmax_grad(y, y_grad, q_seq_len, head_num, scale)


def varlen_softmax(
    x: Tensor, cu_seqlens: Tensor, head_num: int, *, scale: float = 1.0, causal: bool = False
) -> Tensor:
    """`fast_softmax`, with the lengths as running sums from 0 in a tensor on x's device.

    It needs no sync, and a compiled graph serves any number of sequences.
    """
    return operators.varlen_softmax(x, cu_seqlens, head_num, scale, causal)


def varlen_softmax_grad(
    y: Tensor, y_grad: Tensor, cu_seqlens: Tensor, head_num: int, *, scale: float = 1.0
) -> Tensor:
    """The gradient of `varlen_softmax`, as in `fast_softmax_grad`."""
    return operators.varlen_softmax_grad(y, y_grad, cu_seqlens, head_num, scale)
