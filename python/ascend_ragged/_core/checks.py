"""Argument checks that the operator families share."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import torch_private
from .arguments import wrong_type

Named = tuple[str, Tensor]
FLOAT_TYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
_READ_WITHOUT_SYNC = ("cpu",)


def extent(sizes: Iterable[int]) -> int:
    """The product of the nonzero sizes. Symbolic ones are left to the kernel, which knows them."""
    product = 1
    for size in sizes:
        if isinstance(size, int) and size:
            product *= size
    return product


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def check_tensor(op: str, name: str, tensor: Tensor) -> None:
    """What holds for every argument. The checks of types include it."""
    if tensor is None:  # The dispatcher lets it through.
        raise wrong_type(op, name, None, "a tensor")
    if tensor.is_nested:
        raise TypeError(f"{op}: {name} is a nested tensor, expected a dense tensor")
    if tensor.layout is not torch.strided:
        layout = str(tensor.layout).removeprefix("torch.")
        raise TypeError(f"{op}: {name} has layout {layout}, expected a dense tensor")
    if torch.compiler.is_dynamo_compiling():  # It passes symbolic sizes off as integers.
        return
    count = tensor.numel()
    if not (type(count) is int and 0 < count < 2**50) and extent(tensor.shape) >= 2**50:
        raise shape_error(op, name, tensor, "nonzero sizes that multiply to under 2^50")


def check_float(op: str, name: str, tensor: Tensor) -> None:
    check_tensor(op, name, tensor)
    if tensor.dtype not in FLOAT_TYPES:
        raise TypeError(
            f"{op}: {name} has dtype {type_name(tensor.dtype)}, "
            "expected float32, float16, bfloat16 or float64"
        )


def check_inexact(op: str, name: str, tensor: Tensor) -> None:
    check_tensor(op, name, tensor)
    if not (tensor.is_floating_point() or tensor.is_complex()):
        raise TypeError(
            f"{op}: {name} has dtype {type_name(tensor.dtype)}, expected a floating or complex type"
        )


def check_integer(op: str, name: str, tensor: Tensor) -> None:
    check_tensor(op, name, tensor)
    if tensor.dtype is not torch.int64 and tensor.dtype is not torch.int32:
        raise TypeError(
            f"{op}: {name} has dtype {type_name(tensor.dtype)}, expected int32 or int64"
        )


def check_dtype(op: str, name: str, tensor: Tensor, dtype: torch.dtype) -> None:
    check_tensor(op, name, tensor)
    if tensor.dtype is not dtype:
        raise TypeError(
            f"{op}: {name} has dtype {type_name(tensor.dtype)}, expected {type_name(dtype)}"
        )


def shape_error(op: str, name: str, tensor: Tensor, expected: str) -> ValueError:
    return ValueError(f"{op}: {name} has shape {list(tensor.shape)}, expected {expected}")


def check_same_device(op: str, name: str, tensor: Tensor, other_name: str, other: Tensor) -> None:
    if not (tensor.is_cpu and other.is_cpu) and tensor.device != other.device:
        raise ValueError(
            f"{op}: {name} is on {tensor.device}, expected {other.device} like {other_name}"
        )


def check_alike(op: str, name: str, tensor: Tensor, other_name: str, other: Tensor) -> None:
    """Same dtype, shape and device."""
    check_tensor(op, name, tensor)
    if tensor.dtype is not other.dtype:
        raise TypeError(
            f"{op}: {name} has dtype {type_name(tensor.dtype)}, "
            f"expected {type_name(other.dtype)} like {other_name}"
        )
    if tensor.shape != other.shape:
        raise shape_error(op, name, tensor, f"{list(other.shape)} like {other_name}")
    check_same_device(op, name, tensor, other_name, other)


def check_form(
    op: str, name: str, tensor: Any, dtype: torch.dtype, shape: Sequence[int], beside: Named
) -> None:
    """The tensor has just this type and shape, and is on the device of another."""
    if (
        tensor is None
        or tensor.is_nested
        or tensor.layout is not torch.strided
        or tensor.dtype is not dtype
    ):
        check_dtype(op, name, tensor, dtype)
    if not (tensor.is_cpu and beside[1].is_cpu):
        check_same_device(op, name, tensor, *beside)
    if tensor.shape != shape:
        raise shape_error(op, name, tensor, str(list(shape)))


def check_npu_float(op: str, name: str, tensor: Tensor) -> None:
    if tensor.dtype is torch.float64:
        raise TypeError(
            f"{op}: {name} has dtype float64, expected float32, float16 or bfloat16 on an NPU"
        )


def check_npu_limit(op: str, name: str, value: int, most: int) -> None:
    if value > most:
        shown = f"2^{most.bit_length() - 1}" if most.bit_count() == 1 else most
        raise ValueError(f"{op}: {name} is {value}, expected at most {shown} on an NPU")


def read_integers(vector: Tensor) -> list[int]:
    """`tolist`, which torch 2.7 refuses inside a torch.func transform."""
    if torch_private.in_func_transform():
        return [int(value) for value in vector]
    return vector.tolist()


def checks_requested() -> bool:
    return os.environ.get("ASCEND_RAGGED_CHECK") == "1"


def raises_on_bad_values(tensor: Tensor) -> bool:
    """Whether to read a tensor's values in order to check them, which syncs a device."""
    return tensor.device.type in _READ_WITHOUT_SYNC or checks_requested()
