"""Argument checks that the operator families share. csrc/ops words its guards alike."""

import os
from collections.abc import Iterable

import torch
from torch import Tensor

_FLOAT_TYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
_READ_WITHOUT_SYNC = ("cpu",)


def extent(sizes: Iterable[int]) -> int:
    """The product of the nonzero sizes. Symbolic ones are left to the kernel, which knows them."""
    product = 1
    for size in sizes:
        if isinstance(size, int) and size:
            product *= size
    return product


def _type_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def check_tensor(op: str, name: str, tensor: Tensor) -> None:
    """What holds for every argument. The checks of types include it."""
    if tensor.layout is not torch.strided:
        layout = str(tensor.layout).removeprefix("torch.")
        raise TypeError(f"{op}: {name} has layout {layout}, expected a dense tensor")
    if extent(tensor.shape) >= 2**50:
        raise shape_error(op, name, tensor, "nonzero sizes that multiply to under 2^50")


def check_float(op: str, name: str, tensor: Tensor) -> None:
    check_tensor(op, name, tensor)
    if tensor.dtype not in _FLOAT_TYPES:
        raise TypeError(
            f"{op}: {name} has dtype {_type_name(tensor)}, "
            "expected float32, float16, bfloat16 or float64"
        )


def check_inexact(op: str, name: str, tensor: Tensor) -> None:
    check_tensor(op, name, tensor)
    if not (tensor.is_floating_point() or tensor.is_complex()):
        raise TypeError(
            f"{op}: {name} has dtype {_type_name(tensor)}, expected a floating or complex type"
        )


def check_integer(op: str, name: str, tensor: Tensor) -> None:
    check_tensor(op, name, tensor)
    if tensor.dtype is not torch.int64 and tensor.dtype is not torch.int32:
        raise TypeError(f"{op}: {name} has dtype {_type_name(tensor)}, expected int32 or int64")


def check_dtype(op: str, name: str, tensor: Tensor, dtype: torch.dtype) -> None:
    check_tensor(op, name, tensor)
    if tensor.dtype is not dtype:
        expected = str(dtype).removeprefix("torch.")
        raise TypeError(f"{op}: {name} has dtype {_type_name(tensor)}, expected {expected}")


def shape_error(op: str, name: str, tensor: Tensor, expected: str) -> ValueError:
    return ValueError(f"{op}: {name} has shape {list(tensor.shape)}, expected {expected}")


def check_same_device(op: str, name: str, tensor: Tensor, other_name: str, other: Tensor) -> None:
    if tensor.device != other.device:
        raise ValueError(
            f"{op}: {name} is on {tensor.device}, expected {other.device} like {other_name}"
        )


def check_alike(op: str, name: str, tensor: Tensor, other_name: str, other: Tensor) -> None:
    """Same dtype, shape and device."""
    check_tensor(op, name, tensor)
    if tensor.dtype is not other.dtype:
        raise TypeError(
            f"{op}: {name} has dtype {_type_name(tensor)}, "
            f"expected {_type_name(other)} like {other_name}"
        )
    if tensor.shape != other.shape:
        raise shape_error(op, name, tensor, f"{list(other.shape)} like {other_name}")
    check_same_device(op, name, tensor, other_name, other)


def check_boundaries(op: str, name: str, bounds: Tensor, other_name: str, other: Tensor) -> None:
    check_integer(op, name, bounds)
    if bounds.dim() != 1 or bounds.shape[0] == 0:
        raise shape_error(op, name, bounds, "one dimension with at least one boundary")
    check_same_device(op, name, bounds, other_name, other)


def check_boundary_order(op: str, name: str, bounds: Tensor) -> None:
    """Reads the values."""
    if bounds[0] != 0:
        raise ValueError(f"{op}: {name}[0] is {int(bounds[0])}, expected 0")
    if len(falls := (bounds[1:] < bounds[:-1]).nonzero()):
        at = int(falls[0]) + 1
        raise ValueError(
            f"{op}: {name}[{at}] is {int(bounds[at])}, "
            f"expected at least {name}[{at - 1}] = {int(bounds[at - 1])}"
        )


def read_integers(vector: Tensor) -> list[int]:
    """`tolist`, which torch 2.7 refuses inside a torch.func transform."""
    if torch._C._are_functorch_transforms_active():
        return [int(value) for value in vector]
    return vector.tolist()


def checks_requested() -> bool:
    return os.environ.get("ASCEND_RAGGED_CHECK") == "1"


def raises_on_bad_values(tensor: Tensor) -> bool:
    """Whether to read a tensor's values in order to check them, which syncs a device."""
    if torch._C._functorch.is_batchedtensor(tensor) or torch._subclasses.fake_tensor.is_fake(
        tensor
    ):
        return False
    return tensor.device.type in _READ_WITHOUT_SYNC or checks_requested()


def raise_on_bad_ids(
    op: str, name: str, index: Tensor, bad: Tensor, count_name: str, count: int | None
) -> None:
    if raises_on_bad_values(index) and bad.any():
        edge = int(bad.nonzero()[0])
        expected = "0 or more" if count is None else f"a value in [0, {count_name} = {count})"
        raise IndexError(f"{op}: {name}[{edge}] is {int(index[edge])}, expected {expected}")
