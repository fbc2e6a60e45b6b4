"""Temperature, top-k, top-p and min-p: each a number, unless a tensor gives one for each row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.arguments import as_float, as_integer, is_listed
from .._core.checks import check_float, check_integer, checks_requested
from .._core.upload import to_device, upload_list
from .checks import check_per_row, check_vocabulary

FILTERS = (
    "float temperature=1.0, SymInt top_k=0, float top_p=1.0, float min_p=0.0, "
    "Tensor? row_temperature=None, Tensor? row_top_k=None, Tensor? row_top_p=None, "
    "Tensor? row_min_p=None"
)
SOURCES = "Tensor? uniform=None, Tensor? seeds=None, Tensor? offsets=None"
RULES = "SymInt min_tokens_to_keep=1, bool keep_ties=False, bool min_p_first=False"
SCHEMA = f"{FILTERS}, {RULES}"

_LARGEST_INT64 = 2**63 - 1
# The lowest and the highest value of each, and how to say that range.
_RANGES = {
    "temperature": (0, torch.finfo(torch.float32).max, "a finite number of 0 or more"),
    "top_k": (-1, _LARGEST_INT64, "-1 or more"),
    "top_p": (0, 1.0, "a value in [0, 1]"),
    "min_p": (0, 1.0, "a value in [0, 1]"),
    "uniform": (0, 1.0, "a value in [0, 1]"),
}
# Integers, since torch.compile would take floats for inputs and then have to start again.
_OFF = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}


class Settings(NamedTuple):
    """In the order of SCHEMA."""

    temperature: float
    top_k: int
    top_p: float
    min_p: float
    row_temperature: Tensor | None
    row_top_k: Tensor | None
    row_top_p: Tensor | None
    row_min_p: Tensor | None
    min_tokens_to_keep: int
    keep_ties: bool = False  # Top-k keeps every token that ties with the k-th.
    min_p_first: bool = False  # Min-p comes before top-k and top-p.

    def each(self) -> Iterator[tuple[str, Any, Any]]:
        """Each setting's name, number and tensor."""
        values = [*self]  # torch 2.7 cannot compile a slice of a NamedTuple.
        return zip(_OFF, values[:4], values[4:8], strict=True)

    def check(self, op: str, logits: Tensor) -> None:
        check_vocabulary(op, "logits", logits)
        for name, number, per_row in self.each():
            if not _is_in_range(name, number):
                raise _range_error(op, name, "", number)
            if per_row is not None:
                (check_integer if name == "top_k" else check_float)(op, name, per_row)
                check_per_row(op, name, per_row, "logits", logits)
        if (least := self.min_tokens_to_keep) < 1:
            raise ValueError(f"{op}: min_tokens_to_keep is {least}, expected 1 or more")

    def check_values(self, op: str, uniform: Tensor | None = None) -> None:
        # One request's bad setting should not stop the batch, so even the CPU raises only if asked.
        if not checks_requested():
            return
        for name, _, per_row in [*self.each(), ("uniform", None, uniform)]:
            if per_row is not None:
                column = _column(name, per_row.cpu())
                if len(bad := outside_range(name, column).nonzero()):
                    row = int(bad[0, 0])
                    raise _range_error(op, name, f"[{row}]", _as_typed(column[row]))

    def columns(self, logits: Tensor) -> tuple[list[Tensor], Tensor]:
        """The four as `[B, 1]` tensors, and the rows in which one is out of range."""
        columns, bad = [], logits.new_zeros((logits.shape[0], 1), dtype=torch.bool)
        for name, number, per_row in self.each():
            if per_row is None:
                columns.append(bad.new_full(bad.shape, number, dtype=_dtype(name)))
            else:
                columns.append(_column(name, per_row))
                bad = bad | outside_range(name, columns[-1])
        return columns, bad

    def temperatures(self, logits: Tensor, raw: bool) -> Tensor:
        """`[B, 1]`, and differentiable. Those of the raw logits are 1."""
        shape = (logits.shape[0], 1)
        if raw or self.row_temperature is None:
            return logits.new_full(shape, 1 if raw else self.temperature, dtype=torch.float32)
        return self.row_temperature.float().reshape(shape)


def _dtype(name: str) -> torch.dtype:
    return torch.int64 if name == "top_k" else torch.float32


def _column(name: str, per_row: Tensor) -> Tensor:
    return per_row.detach().to(_dtype(name)).reshape(per_row.shape[0], 1)


def _as_typed(value: Tensor) -> float:
    """With the fewest digits that give this float32: 0.1 and not 0.10000000149."""
    roundings = (float(f"{value.item():.{digits}g}") for digits in range(1, 10))
    matches = (number for number in roundings if value.is_floating_point() and value == number)
    return next(matches, value.item())


def _range_error(op: str, name: str, place: str, value: float) -> ValueError:
    return ValueError(f"{op}: {name}{place} is {value!r}, expected {_RANGES[name][2]}")


def _is_in_range(name: str, number: float) -> bool:
    return _RANGES[name][0] <= number <= _RANGES[name][1]


def outside_range(name: str, column: Tensor) -> Tensor:
    return ~((column >= _RANGES[name][0]) & (column <= _RANGES[name][1]))


def _number(op: str, name: str, value: Any) -> Any:
    if value is None:
        return _OFF[name]
    return _count(op, name, value) if name == "top_k" else as_float(op, name, value)


def _count(op: str, name: str, value: Any) -> Any:
    """Every count beyond the vocabulary means the same."""
    count = as_integer(op, name, value)
    return count if torch.compiler.is_compiling() else min(count, _LARGEST_INT64)


def per_row_setting(op: str, name: str, value: Any, logits: Tensor) -> Any:
    """One of the four settings as a number, or as a tensor with a value for each row."""
    if isinstance(value, Tensor):
        return (
            to_device(value, logits.device).expand(logits.shape[:1]) if value.dim() == 0 else value
        )
    if is_listed(value):
        numbers = [_number(op, name, each) for each in value]
        return upload_list(numbers, _dtype(name), logits.device)
    number = _number(op, name, value)
    varies = name != "top_k" and torch.compiler.is_dynamo_compiling() and number not in (0, 1)
    if varies and _is_in_range(name, number):
        # As an operator's argument, each new value would be compiled anew.
        return logits.new_ones(logits.shape[:1], dtype=torch.float32) * number
    return number


def read_settings(op: str, logits: Tensor, filters: tuple[Any, ...], min_tokens: Any) -> list[Any]:
    """The schemas' arguments for (temperature, top_k, top_p, min_p) and min_tokens_to_keep."""
    values = [per_row_setting(op, *pair, logits) for pair in zip(_OFF, filters, strict=True)]
    tensors: list[Tensor | None] = [None] * len(values)
    for at, off in enumerate(_OFF.values()):
        if isinstance(values[at], Tensor):
            values[at], tensors[at] = off, values[at]
    least = 1 if min_tokens is None else _count(op, "min_tokens_to_keep", min_tokens)
    return [*values, *tensors, least]
