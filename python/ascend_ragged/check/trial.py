"""One call of an operator, and the accuracy that its results are held to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Expected:
    values: Tensor  # float64, or exact in the result's own type.
    size: Tensor | None = None  # Of the terms that may cancel. None demands equality.


@dataclass(frozen=True)
class Trial:
    op: str
    case: str
    args: tuple[Any, ...]  # On the CPU.
    expected: Callable[[], list[Expected]]  # One for each result.
    kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def type_name(self) -> str:
        """Of its data: the first tensor of floats, or else the first of any type."""
        types = [arg.dtype for arg in self.args if isinstance(arg, Tensor)]
        first = next((dtype for dtype in types if dtype.is_floating_point), types[0])
        return str(first).removeprefix("torch.")


def _error(actual: Tensor, expected: Expected) -> float:
    if actual.shape != expected.values.shape:
        return math.inf
    if expected.size is None:
        return 0.0 if torch.equal(actual, expected.values) else math.inf
    if actual.dtype is torch.float32:
        allowed = (expected.size * 2e-5).clamp(min=1e-25)
    else:
        info = torch.finfo(actual.dtype)
        allowed = expected.size.clamp(min=info.smallest_normal).log2().floor().exp2() * info.eps
    errors = (actual.double() - expected.values).abs() / allowed
    errors[actual.isnan() & expected.values.isnan()] = 0
    return float(errors.nan_to_num(nan=math.inf, posinf=math.inf).max())


def worst_error(results: Tensor | tuple[Tensor, ...], expected: list[Expected]) -> float:
    """As a share of the error allowed, so that anything above 1 is a mismatch."""
    tensors = [results] if isinstance(results, Tensor) else results
    return max(_error(t.cpu(), wanted) for t, wanted in zip(tensors, expected, strict=True))
