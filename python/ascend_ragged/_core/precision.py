"""The types that the portable forms compute in."""

import contextlib
from typing import Any

import torch
from torch import Tensor


def has_float64(device: torch.device) -> bool:
    return device.type in ("cpu", "cuda")


def widen(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def summing_type(values: Tensor) -> torch.dtype:
    least = torch.float64 if has_float64(values.device) else torch.float32
    return torch.promote_types(values.dtype, least)


def without_autocast(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    if device.type == "meta":  # It has no autocast to turn off.
        return contextlib.nullcontext()
    return torch.autocast(device.type, enabled=False)


def softmax_type(scores: Tensor) -> torch.dtype:
    """That of a softmax made of `exp`, which autocast widens on some devices."""
    kind = "cpu" if scores.is_cpu else scores.device.type  # The first is much quicker.
    if kind == "meta" or not torch.is_autocast_enabled(kind):
        return scores.dtype
    return scores.new_empty(0).exp().dtype
