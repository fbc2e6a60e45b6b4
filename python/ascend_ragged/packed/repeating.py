"""`Tensor.repeat`, and the sum over the copies that is its gradient."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._checks import check_inexact, check_tensor, extent, shape_error
from .._linear_autograd import apply_linear
from .._precision import summing_type
from .._registry import define, ops


def _padded(shape: Sequence[int], multiples: Sequence[int]) -> list[int]:
    return [1] * (len(multiples) - len(shape)) + list(shape)


def _repeated_shape(
    op: str, shape: Sequence[int], multiples: Sequence[int], item_bytes: int
) -> list[int]:
    if len(multiples) < len(shape):
        raise ValueError(
            f"{op}: multiples has {len(multiples)} entries, "
            f"expected at least {len(shape)}, one for each dimension"
        )
    for i, multiple in enumerate(multiples):
        if multiple < 0:
            raise ValueError(f"{op}: multiples[{i}] is {multiple}, expected 0 or more")
    sizes = [size * n for size, n in zip(_padded(shape, multiples), multiples, strict=True)]
    if extent(sizes) * item_bytes >= 2**63:
        raise ValueError(
            f"{op}: multiples is {list(multiples)}, "
            f"expected a result that int64 can index for shape {list(shape)}"
        )
    return sizes


def _result_shape(x: Tensor, multiples: Sequence[int]) -> list[int]:
    check_tensor("repeat", "x", x)
    return _repeated_shape("repeat", x.shape, multiples, x.element_size())


def _check_sum(copies: Tensor, shape: Sequence[int], multiples: Sequence[int]) -> None:
    check_inexact("_sum_repeats", "copies", copies)
    if any(size < 0 for size in shape):
        raise ValueError(f"_sum_repeats: shape is {list(shape)}, expected sizes of 0 or more")
    expected = _repeated_shape("_sum_repeats", shape, multiples, copies.element_size())
    if list(copies.shape) != expected:
        raise shape_error("_sum_repeats", "copies", copies, str(expected))


def _portable_sum(copies: Tensor, shape: Sequence[int], multiples: Sequence[int]) -> Tensor:
    total = copies.to(summing_type(copies) if copies.element_size() > 1 else torch.float32)
    for dim, (size, n) in enumerate(zip(_padded(shape, multiples), multiples, strict=True)):
        if n != 1:
            total = total.unflatten(dim, (n, size)).sum(dim)
    return total.reshape(shape).to(copies.dtype, memory_format=torch.contiguous_format, copy=True)


def _differentiable_repeat(x: Tensor, multiples: Sequence[int]) -> Tensor:
    shape = x.shape
    return apply_linear(
        x,
        None,
        lambda v, _: ops.repeat.default(v, multiples),
        lambda g, _: ops._sum_repeats.default(g, shape, multiples),
    )


def _differentiable_sum(copies: Tensor, shape: Sequence[int], multiples: Sequence[int]) -> Tensor:
    return apply_linear(
        copies,
        None,
        lambda v, _: ops._sum_repeats.default(v, shape, multiples),
        lambda g, _: ops.repeat.default(g, multiples),
    )


define(
    "repeat(Tensor x, SymInt[] multiples) -> Tensor",
    check=_result_shape,
    fake=lambda x, multiples: x.new_empty(_result_shape(x, multiples)),
    portable=lambda x, multiples: x.repeat(multiples).contiguous(),
    differentiable=_differentiable_repeat,
)
define(
    "_sum_repeats(Tensor copies, SymInt[] shape, SymInt[] multiples) -> Tensor",
    check=_check_sum,
    fake=lambda copies, shape, _: copies.new_empty(shape),
    portable=_portable_sum,
    differentiable=_differentiable_sum,
)


def repeat(x: Tensor, multiples: Sequence[int]) -> Tensor:
    """Equals `x.repeat(multiples)`, for every dtype."""
    return ops.repeat.default(x, multiples)
