"""Temperature, top-k, top-p and min-p: each a number, unless a tensor gives one for each row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.checks import check_float, check_integer, checks_requested
from .checks import check_per_row, check_vocabulary

SCHEMA = (
    "float temperature=1.0, SymInt top_k=0, float top_p=1.0, float min_p=0.0, "
    "Tensor? row_temperature=None, Tensor? row_top_k=None, Tensor? row_top_p=None, "
    "Tensor? row_min_p=None"
)

_LARGEST_FLOAT32 = torch.finfo(torch.float32).max
# The highest value of each, and how to say its range. The lowest is 0.
_RANGES = {
    "temperature": (_LARGEST_FLOAT32, "a finite number of 0 or more"),
    "top_k": (2**63 - 1, "0 or more"),
    "top_p": (1.0, "a value in [0, 1]"),
    "min_p": (1.0, "a value in [0, 1]"),
    "uniform": (1.0, "a value in [0, 1]"),
}
_NAMES = ("temperature", "top_k", "top_p", "min_p")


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

    def _each(self) -> Iterator[tuple[str, Any, Any]]:
        """Each setting's name, number and tensor."""
        return zip(_NAMES, self[:4], self[4:8], strict=True)

    def check(self, op: str, logits: Tensor) -> None:
        check_vocabulary(op, "logits", logits)
        for name, number, per_row in self._each():
            if not 0 <= number <= _RANGES[name][0]:
                raise _range_error(op, name, "", number)
            if per_row is not None:
                (check_integer if name == "top_k" else check_float)(op, name, per_row)
                check_per_row(op, name, per_row, "logits", logits)

    def check_values(self, op: str, uniform: Tensor | None = None) -> None:
        # One request's bad setting should not stop the batch, so even the CPU raises only if asked.
        if not checks_requested():
            return
        for name, _, per_row in [*self._each(), ("uniform", None, uniform)]:
            if per_row is not None:
                column = _column(name, per_row.cpu())
                if len(bad := outside_range(name, column).nonzero()):
                    row = int(bad[0, 0])
                    raise _range_error(op, name, f"[{row}]", column[row].item())

    def columns(self, logits: Tensor) -> tuple[list[Tensor], Tensor]:
        """The four as `[B, 1]` tensors, and the rows in which one is out of range."""
        columns, bad = [], logits.new_zeros((logits.shape[0], 1), dtype=torch.bool)
        for name, number, per_row in self._each():
            if per_row is None:
                columns.append(bad.new_full(bad.shape, number, dtype=_dtype(name)))
            else:
                columns.append(_column(name, per_row))
                bad = bad | outside_range(name, columns[-1])
        return columns, bad


def _dtype(name: str) -> torch.dtype:
    return torch.int64 if name == "top_k" else torch.float32


def _column(name: str, per_row: Tensor) -> Tensor:
    return per_row.detach().to(_dtype(name)).reshape(per_row.shape[0], 1)


def _range_error(op: str, name: str, place: str, value: float) -> ValueError:
    shown = value if name == "top_k" else f"{value:g}"
    return ValueError(f"{op}: {name}{place} is {shown}, expected {_RANGES[name][1]}")


def outside_range(name: str, column: Tensor) -> Tensor:
    return ~((column >= 0) & (column <= _RANGES[name][0]))


def split_settings(*values: float | Tensor) -> list[float | Tensor | None]:
    """Turns (temperature, top_k, top_p, min_p) into the operators' arguments."""
    numbers = [off if isinstance(v, Tensor) else v for v, off in zip(values, (1.0, 0, 1.0, 0.0))]  # noqa: B905
    return [*numbers, *(v if isinstance(v, Tensor) else None for v in values)]
