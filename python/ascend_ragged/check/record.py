"""What the package knows about testing an operator: samples, a reference, and the error allowed.

The records drive `python -m ascend_ragged check`, the generic tests and the benchmark's sweeps.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

FLOAT_TYPES = (torch.float32, torch.float16, torch.bfloat16)
INDEX_TYPES = (torch.int64, torch.int32)
# Of each width, for the operators that only move or count elements.
ANY_TYPES = (*FLOAT_TYPES, torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64)


@dataclass(frozen=True)
class Expected:
    values: Tensor  # float64, or exact in the result's own type.
    size: Tensor | None = None  # Of the terms that may cancel. None demands equality.


class Dice:
    """Seeded values of one type. A sample's longest dimension grows with `scale`."""

    def __init__(self, dtype: torch.dtype, scale: float = 1) -> None:
        self.dtype, self._scale = dtype, scale
        self._generator = torch.Generator().manual_seed(0)

    def size(self, usual: int) -> int:
        return max(round(usual * self._scale), 2)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator)

    def integers(self, bound: int, *shape: int) -> Tensor:
        return torch.randint(bound, shape, generator=self._generator)

    def skewed(self, count: int, bound: int) -> Tensor:
        """Ids in any order, the lowest of them hubs."""
        return (self.uniform(count) ** 3 * bound).long()

    def values(self, *shape: int) -> Tensor:
        if self.dtype.is_floating_point:
            return torch.randn(shape, generator=self._generator).to(self.dtype)
        return self.integers(2 if self.dtype is torch.bool else 2**62, *shape).to(self.dtype)


# A name, and all the schema's arguments in order, on the CPU.
Samples = Iterator[tuple[str, tuple[Any, ...]]]
Reference = Callable[..., list[Expected]]  # Takes a sample, and calls none of our operators.


@dataclass(frozen=True)
class Record:
    op: str
    samples: Callable[[Dice], Samples]  # Between them they reach every route of the kernels.
    reference: Reference
    types: Sequence[torch.dtype] = FLOAT_TYPES


def exactly(*results: Tensor) -> list[Expected]:
    return [Expected(result) for result in results]


def _error(actual: Tensor, expected: Expected) -> float:
    if actual.shape != expected.values.shape:
        return math.inf
    if actual.numel() == 0:
        return 0.0
    if expected.size is None:
        return 0.0 if torch.equal(actual, expected.values) else math.inf
    if actual.dtype is torch.float32:
        allowed = (expected.size * 2e-5).clamp(min=1e-25)
    else:
        info = torch.finfo(actual.dtype)
        allowed = expected.size.clamp(min=info.smallest_normal).log2().floor().exp2() * info.eps
    errors = (actual.double() - expected.values).abs() / allowed
    errors[(actual == expected.values) | (actual.isnan() & expected.values.isnan())] = 0
    return float(errors.nan_to_num(nan=math.inf, posinf=math.inf).max())


def worst_error(results: Tensor | tuple[Tensor, ...], expected: list[Expected]) -> float:
    """As a share of the error allowed, so that anything above 1 is a mismatch."""
    tensors = [results] if isinstance(results, Tensor) else results
    return max(_error(t.cpu(), wanted) for t, wanted in zip(tensors, expected, strict=True))
