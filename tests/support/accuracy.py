"""The accuracy that every operator promises, against float64 on its own rounded inputs."""

from dataclasses import dataclass

import torch

HALF_TYPES = (torch.float16, torch.bfloat16)
FLOAT_TYPES = (torch.float32, *HALF_TYPES, torch.float64)
INDEX_TYPES = (torch.int64, torch.int32)

_RELATIVE_ERROR = {torch.float32: 2e-5, torch.float64: 1e-10}
_NEGLIGIBLE = 1e-20


@dataclass(frozen=True)
class Expected:
    """An oracle's answer, in float64."""

    values: torch.Tensor
    # What errors are relative to: the size of the terms that may cancel. 0 demands exactness.
    size: torch.Tensor


def _allowed_error(size, dtype):
    if dtype in HALF_TYPES:
        info = torch.finfo(dtype)
        allowed = size.clamp(min=info.smallest_normal).log2().floor().exp2() * info.eps
    else:
        allowed = (size * _RELATIVE_ERROR[dtype]).masked_fill(size <= _NEGLIGIBLE, _NEGLIGIBLE)
    return allowed.masked_fill(size == 0, 0)


def _assert_none(wrong, what, actual, expected):
    if wrong.any():
        at = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{int(wrong.sum())} of {wrong.numel()} results {what}; the first, at {list(at)}, "
            f"is {actual[at].item()!r}, expected {expected[at].item()!r}"
        )


def assert_accurate(actual, expected: Expected, dtype):
    assert actual.dtype == dtype
    assert actual.shape == expected.values.shape
    actual, values = actual.detach().cpu().double(), expected.values
    _assert_none(actual.isnan() != values.isnan(), "differ in being NaN", actual, values)
    infinite = actual.isinf() | values.isinf()
    _assert_none(infinite & (actual != values), "differ in being infinite", actual, values)
    close = (actual - values).abs() <= _allowed_error(expected.size, dtype)
    _assert_none(values.isfinite() & ~close, "are inaccurate", actual, values)
