"""The schemas of the softmax over packed scores, with the lengths in a list or in a tensor."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from .._core.derivatives import Softmax, SoftmaxGradient
from .._core.registry import Operator, dense_like
from . import portable
from .checks import Names
from .score_rows import ListedRows, RunningRows

Lengths = Sequence[int] | Tensor


def _rows(x: Tensor, lengths: Lengths, heads: int) -> ListedRows | RunningRows:
    if isinstance(lengths, Tensor):
        return RunningRows(lengths, heads, x.numel())
    return ListedRows(lengths, heads)


def _gradient(
    lengths: Lengths, heads: int, scale: float
) -> tuple[Callable[..., Tensor], Tensor | None]:
    """The gradient's operator as a derivative calls it, and the tensor to save for that."""
    if isinstance(lengths, Tensor):
        return lambda y, g, sums, _: varlen_softmax_grad(y, g, sums, heads, scale), lengths
    return lambda y, g, *_: fast_softmax_grad(y, g, lengths, heads, scale), None


def _define_softmax(name: str, lengths_argument: str) -> Any:
    names = Names(name, "x")
    return Operator(
        check=lambda x, lengths, heads, scale, causal: names.check(x, None, lengths, heads, scale),
        check_values=lambda x, lengths, heads, *_: names.values(x, lengths, heads),
        check_npu=names.npu,
        fake=dense_like,
        portable=lambda x, lengths, heads, scale, causal: portable.softmax(
            x, _rows(x, lengths, heads), scale, causal
        ),
        differentiable=["x"],
        derivative=lambda y, x, lengths, heads, scale, causal: Softmax(
            y, *_gradient(lengths, heads, scale)
        ),
    ).define(
        f"{name}(Tensor x, {lengths_argument}, int head_num, *, float scale=1.0, "
        "bool causal=False) -> Tensor"
    )


def _define_gradient(name: str, lengths_argument: str) -> Any:
    names = Names(name, "y")
    return Operator(
        check=names.check,
        check_values=lambda y, g, lengths, heads, scale: names.values(y, lengths, heads),
        check_npu=names.npu,
        fake=dense_like,
        portable=lambda y, g, lengths, heads, scale: portable.gradient(
            y, g, _rows(y, lengths, heads), scale
        ),
        differentiable=["y", "y_grad"],
        derivative=lambda _, y, g, lengths, heads, scale: SoftmaxGradient(
            y, g, *_gradient(lengths, heads, 1.0), scale=scale
        ),
    ).define(
        f"{name}(Tensor y, Tensor y_grad, {lengths_argument}, int head_num, *, "
        "float scale=1.0) -> Tensor"
    )


fast_softmax = _define_softmax("fast_softmax", "SymInt[] q_seq_len")
fast_softmax_grad = _define_gradient("fast_softmax_grad", "SymInt[] q_seq_len")
varlen_softmax = _define_softmax("varlen_softmax", "Tensor cu_seqlens")
varlen_softmax_grad = _define_gradient("varlen_softmax_grad", "Tensor cu_seqlens")
