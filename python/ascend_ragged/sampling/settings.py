"""Temperature, top-k, top-p and min-p: each a number, unless a tensor gives one for each row."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._checks import check_float, check_integer, checks_requested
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
}


class Settings(NamedTuple):
    """In the order of SCHEMA."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    row_temperature: Tensor | None = None
    row_top_k: Tensor | None = None
    row_top_p: Tensor | None = None
    row_min_p: Tensor | None = None

    def check(self, op: str, logits: Tensor) -> None:
        check_vocabulary(op, "logits", logits)
        for name, (highest, expected) in _RANGES.items():
            number, per_row = getattr(self, name), getattr(self, f"row_{name}")
            if not 0 <= number <= highest:
                shown = number if name == "top_k" else f"{number:g}"
                raise ValueError(f"{op}: {name} is {shown}, expected {expected}")
            if per_row is not None:
                (check_integer if name == "top_k" else check_float)(op, name, per_row)
                check_per_row(op, name, per_row, "logits", logits)

    def columns(self, op: str, logits: Tensor) -> tuple[list[Tensor], Tensor]:
        """The four as `[B, 1]` tensors, and the rows in which one is out of range."""
        columns, bad = [], logits.new_zeros((logits.shape[0], 1), dtype=torch.bool)
        for name, (highest, expected) in _RANGES.items():
            dtype = torch.int64 if name == "top_k" else torch.float32
            per_row = getattr(self, f"row_{name}")
            if per_row is None:
                columns.append(
                    torch.full(bad.shape, getattr(self, name), dtype=dtype, device=bad.device)
                )
            else:
                columns.append(per_row.detach().to(dtype).reshape(bad.shape))
                bad = bad | outside_range(op, name, columns[-1], highest, expected)
        return columns, bad


def outside_range(op: str, name: str, column: Tensor, highest: float, expected: str) -> Tensor:
    bad = ~((column >= 0) & (column <= highest))
    # One request's bad setting should not stop the batch, so even the CPU raises only if asked.
    if checks_requested() and bad.any():
        row = int(bad.nonzero()[0, 0])
        value = column[row].item()
        shown = value if isinstance(value, int) else f"{value:g}"
        raise ValueError(f"{op}: {name}[{row}] is {shown}, expected {expected}")
    return bad


def split_settings(*values: float | Tensor) -> list[float | Tensor | None]:
    """Turns (temperature, top_k, top_p, min_p) into the operators' arguments."""
    numbers = [off if isinstance(v, Tensor) else v for v, off in zip(values, (1.0, 0, 1.0, 0.0))]  # noqa: B905
    return [*numbers, *(v if isinstance(v, Tensor) else None for v in values)]
