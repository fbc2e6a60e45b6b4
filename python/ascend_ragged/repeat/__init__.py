"""`Tensor.repeat`, and the sum over the copies that is its gradient."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._core.checks import check_inexact, check_tensor, extent, shape_error, type_name
from .._core.derivatives import Linear
from .._core.precision import summing_type
from .._core.registry import Operator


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


def _check_sum_on_npu(copies: Tensor, *_: object) -> None:
    if copies.dtype.to_real() not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(
            f"_sum_repeats: copies has dtype {type_name(copies.dtype)}, "
            "expected float32, float16, bfloat16 or complex64 on an NPU"
        )


def _linear_maps(
    shape: Sequence[int], multiples: Sequence[int]
) -> tuple[Callable[..., Tensor], ...]:
    return lambda x, _: _repeat(x, multiples), lambda g, _: _sum_repeats(g, shape, multiples)


_repeat = Operator(
    check=_result_shape,
    fake=lambda x, multiples: x.new_empty(_result_shape(x, multiples)),
    portable=lambda x, multiples: x.repeat(multiples).contiguous(),
    differentiable=["x"],
    derivative=lambda _, x, multiples: Linear(None, *_linear_maps(x.shape, multiples)),
).define("repeat(Tensor x, SymInt[] multiples) -> Tensor")

_sum_repeats = Operator(
    check=_check_sum,
    check_npu=_check_sum_on_npu,
    fake=lambda copies, shape, _: copies.new_empty(shape),
    portable=_portable_sum,
    differentiable=["copies"],
    derivative=lambda _, copies, shape, multiples: Linear(
        None, *reversed(_linear_maps(shape, multiples))
    ),
).define("_sum_repeats(Tensor copies, SymInt[] shape, SymInt[] multiples) -> Tensor")


def repeat(x: Tensor, multiples: Sequence[int]) -> Tensor:
    """Equals `x.repeat(multiples)`, for every dtype."""
    return _repeat(x, multiples)
