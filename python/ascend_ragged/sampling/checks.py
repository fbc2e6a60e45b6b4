"""Checks that the sampling operators share."""

import torch
from torch import Tensor

from .._core.checks import check_dtype, check_float, check_npu_float, check_same_device, shape_error


def check_vocabulary(op: str, name: str, rows: Tensor) -> None:
    check_float(op, name, rows)
    if rows.dim() != 2 or rows.shape[1] == 0:
        raise shape_error(op, name, rows, "[B, V] with V of 1 or more")


def check_per_row(op: str, name: str, values: Tensor, rows_name: str, rows: Tensor) -> None:
    count = rows.shape[0]
    if values.shape not in ((count,), (count, 1)):
        raise shape_error(op, name, values, f"[{count}] or [{count}, 1], a value for each row")
    check_same_device(op, name, values, rows_name, rows)


def check_uniform(op: str, uniform: Tensor, rows_name: str, rows: Tensor) -> None:
    check_dtype(op, "uniform", uniform, torch.float32)
    check_per_row(op, "uniform", uniform, rows_name, rows)


def check_one_source(op: str, **sources: object) -> None:
    given = [name for name, source in sources.items() if source is not None]
    if len(given) > 1:
        raise ValueError(f"{op}: got {' and '.join(given)}, expected one source of randomness")


def draw_uniform(rows: Tensor, generator: torch.Generator | None = None) -> Tensor:
    if generator is None:  # torch.compile cannot trace the keyword, even with None.
        return torch.rand(rows.shape[:1], dtype=torch.float32, device=rows.device)
    return torch.rand(rows.shape[:1], dtype=torch.float32, device=rows.device, generator=generator)


def check_on_npu(op: str, logits: Tensor) -> None:
    check_npu_float(op, "logits", logits)
    if logits.shape[1] > 2**24:
        raise shape_error(op, "logits", logits, "V of at most 2^24 on an NPU")
