"""Turns what callers pass into what a schema takes, and names whatever cannot be turned."""

import numbers
import operator
import reprlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Converter = Callable[[str, str, Any], Any]  # Takes the operator's name, the argument's, the value.


def wrong_type(op: str, name: str, value: object, expected: str) -> TypeError:
    return TypeError(f"{op}: {name} is {reprlib.repr(value)}, expected {expected}")


def is_listed(value: Any) -> bool:
    """Whether it is a sequence of numbers, or an array or tensor of one dimension."""
    if isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
        return False
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) == 1


def as_tensor(op: str, name: str, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        raise wrong_type(op, name, value, "a tensor")
    return value


def as_integer(op: str, name: str, value: Any) -> Any:
    """Of any size. Under `torch.jit.trace` a tensor stays one, since reading it would freeze it."""
    if isinstance(value, (int, torch.SymInt)):
        return value
    if isinstance(value, Tensor):
        if value.numel() == 1 and not (value.is_floating_point() or value.is_complex()):
            return value if torch.jit.is_tracing() else value.long().item()
    elif hasattr(value, "__index__") and getattr(value, "ndim", 0) == 0:
        return operator.index(value)
    raise wrong_type(op, name, value, "an integer")


def as_size(op: str, name: str, value: Any) -> Any:
    size = value if type(value) is int else as_integer(op, name, value)
    if type(size) is int and not (torch.compiler.is_compiling() or -(2**63) <= size < 2**63):
        raise ValueError(f"{op}: {name} is {size}, expected a value that int64 can hold")
    return size


def as_sizes(op: str, name: str, values: Any) -> list[Any]:
    if not is_listed(values):
        raise wrong_type(op, name, values, "a list of integers")
    if isinstance(values, Tensor) and not torch.jit.is_tracing():
        values = values.tolist()
    plain = not torch.compiler.is_compiling() and set(map(type, values)) == {int}
    if plain and min(values) >= -(2**63) and max(values) < 2**63:  # A long list is quicker so.
        return list(values)
    return [as_size(op, f"{name}[{i}]", value) for i, value in enumerate(values)]


def as_float(op: str, name: str, value: Any) -> Any:
    if isinstance(value, (float, torch.SymFloat)):
        return value
    if not isinstance(value, (numbers.Real, torch.SymInt)) and not (
        isinstance(value, Tensor) and value.numel() == 1 and not value.requires_grad
    ):
        raise wrong_type(op, name, value, "a number that needs no gradient")
    return float(value)


def as_flag(op: str, name: str, value: Any) -> bool:
    if value not in (True, False):
        raise wrong_type(op, name, value, "True or False")
    return bool(value)


def as_text(op: str, name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_type(op, name, value, "a string")
    return value


def optional(convert: Converter) -> Converter:
    return lambda op, name, value: None if value is None else convert(op, name, value)


# By the name that torch gives to an argument's type.
CONVERTERS: dict[str, Converter] = {
    "Tensor": as_tensor,
    "Optional[Tensor]": optional(as_tensor),
    "int": as_size,
    "Optional[int]": optional(as_size),
    "List[int]": as_sizes,
    "float": as_float,
    "bool": as_flag,
    "str": as_text,
}
