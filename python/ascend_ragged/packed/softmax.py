"""Softmax over attention scores that are packed as one `[head_num, L, L]` block a sequence."""

import math
from collections.abc import Sequence

from torch import Tensor

from .._checks import check_alike, check_boundaries, check_float, shape_error
from .._registry import define, dense_like, ops
from .._softmax_autograd import SoftmaxKind, apply_gradient, apply_softmax
from . import softmax_portable as portable
from .score_rows import ListedRows, RunningRows, check_element_count, checked_running_rows


def _check_scores(op: str, name: str, x: Tensor, heads: int, scale: float) -> None:
    check_float(op, name, x)
    if x.dim() != 1:
        raise shape_error(op, name, x, "one dimension")
    if heads < 1:
        raise ValueError(f"{op}: head_num is {heads}, expected 1 or more")
    if not math.isfinite(scale):
        raise ValueError(f"{op}: scale is {scale}, expected a finite number")


def _check_listed(
    op: str, name: str, x: Tensor, lengths: Sequence[int], heads: int, scale: float
) -> None:
    _check_scores(op, name, x, heads, scale)
    for i, length in enumerate(lengths):
        if length < 0:
            raise ValueError(f"{op}: q_seq_len[{i}] is {length}, expected 0 or more")
    check_element_count(op, name, x.numel(), heads, sum(length * length for length in lengths))


def _check_fast(
    x: Tensor, lengths: Sequence[int], heads: int, scale: float = 1.0, causal: bool = False
) -> None:
    _check_listed("fast_softmax", "x", x, lengths, heads, scale)


def _check_fast_grad(
    y: Tensor, y_grad: Tensor, lengths: Sequence[int], heads: int, scale: float = 1.0
) -> None:
    _check_listed("fast_softmax_grad", "y", y, lengths, heads, scale)
    check_alike("fast_softmax_grad", "y_grad", y_grad, "y", y)


def _check_varlen(
    x: Tensor, cu_seqlens: Tensor, heads: int, scale: float = 1.0, causal: bool = False
) -> None:
    _check_scores("varlen_softmax", "x", x, heads, scale)
    check_boundaries("varlen_softmax", "cu_seqlens", cu_seqlens, "x", x)


def _check_varlen_grad(
    y: Tensor, y_grad: Tensor, cu_seqlens: Tensor, heads: int, scale: float = 1.0
) -> None:
    _check_scores("varlen_softmax_grad", "y", y, heads, scale)
    check_boundaries("varlen_softmax_grad", "cu_seqlens", cu_seqlens, "y", y)
    check_alike("varlen_softmax_grad", "y_grad", y_grad, "y", y)


# The options are (lengths, heads, scale, causal), less the lengths where those are a tensor.
_LISTED = SoftmaxKind(
    softmax=lambda x, _, lengths, heads, scale, causal: ops.fast_softmax.default(
        x, lengths, heads, scale=scale, causal=causal
    ),
    gradient=lambda y, g, _, lengths, heads, scale, causal: ops.fast_softmax_grad.default(
        y, g, lengths, heads, scale=scale
    ),
    spread_sum=lambda values, _, lengths, heads, *__: ListedRows(lengths, heads).spread_sum(values),
    scale=lambda *options: options[-2],
)
_RUNNING = SoftmaxKind(
    softmax=lambda x, sums, heads, scale, causal: ops.varlen_softmax.default(
        x, sums, heads, scale=scale, causal=causal
    ),
    gradient=lambda y, g, sums, heads, scale, causal: ops.varlen_softmax_grad.default(
        y, g, sums, heads, scale=scale
    ),
    spread_sum=lambda values, sums, heads, *_: RunningRows(sums, heads, values.numel()).spread_sum(
        values
    ),
    scale=lambda *options: options[-2],
)

define(
    "fast_softmax(Tensor x, SymInt[] q_seq_len, int head_num, *, float scale=1.0, "
    "bool causal=False) -> Tensor",
    check=_check_fast,
    fake=dense_like,
    portable=lambda x, lengths, heads, scale=1.0, causal=False: portable.softmax(
        x, ListedRows(lengths, heads), scale, causal
    ),
    differentiable=lambda x, lengths, heads, scale=1.0, causal=False: apply_softmax(
        x, None, _LISTED, (lengths, heads, scale, causal)
    ),
)
define(
    "fast_softmax_grad(Tensor y, Tensor y_grad, SymInt[] q_seq_len, int head_num, *, "
    "float scale=1.0) -> Tensor",
    check=_check_fast_grad,
    fake=dense_like,
    portable=lambda y, g, lengths, heads, scale=1.0: portable.gradient(
        y, g, ListedRows(lengths, heads), scale
    ),
    differentiable=lambda y, g, lengths, heads, scale=1.0: apply_gradient(
        y, g, None, _LISTED, (lengths, heads, scale, False)
    ),
)
define(
    "varlen_softmax(Tensor x, Tensor cu_seqlens, int head_num, *, float scale=1.0, "
    "bool causal=False) -> Tensor",
    check=_check_varlen,
    fake=dense_like,
    portable=lambda x, sums, heads, scale=1.0, causal=False: portable.softmax(
        x, checked_running_rows("varlen_softmax", "x", x, sums, heads), scale, causal
    ),
    differentiable=lambda x, sums, heads, scale=1.0, causal=False: apply_softmax(
        x, sums, _RUNNING, (heads, scale, causal)
    ),
)
define(
    "varlen_softmax_grad(Tensor y, Tensor y_grad, Tensor cu_seqlens, int head_num, *, "
    "float scale=1.0) -> Tensor",
    check=_check_varlen_grad,
    fake=dense_like,
    portable=lambda y, g, sums, heads, scale=1.0: portable.gradient(
        y, g, checked_running_rows("varlen_softmax_grad", "y", y, sums, heads), scale
    ),
    differentiable=lambda y, g, sums, heads, scale=1.0: apply_gradient(
        y, g, sums, _RUNNING, (heads, scale, False)
    ),
)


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
    return ops.fast_softmax.default(x, q_seq_len, head_num, scale=scale, causal=causal)


def fast_softmax_grad(
    y: Tensor, y_grad: Tensor, q_seq_len: Sequence[int], head_num: int, *, scale: float = 1.0
) -> Tensor:
    """The gradient of `fast_softmax`: `scale * y * (y_grad - sum over the row of y * y_grad)`."""
    return ops.fast_softmax_grad.default(y, y_grad, q_seq_len, head_num, scale=scale)


def varlen_softmax(
    x: Tensor, cu_seqlens: Tensor, head_num: int, *, scale: float = 1.0, causal: bool = False
) -> Tensor:
    """`fast_softmax`, with the lengths as running sums from 0 in a tensor on x's device.

    It needs no sync, and a compiled graph serves any number of sequences.
    """
    return ops.varlen_softmax.default(x, cu_seqlens, head_num, scale=scale, causal=causal)


def varlen_softmax_grad(
    y: Tensor, y_grad: Tensor, cu_seqlens: Tensor, head_num: int, *, scale: float = 1.0
) -> Tensor:
    """The gradient of `varlen_softmax`, as in `fast_softmax_grad`."""
    return ops.varlen_softmax_grad.default(y, y_grad, cu_seqlens, head_num, scale=scale)
