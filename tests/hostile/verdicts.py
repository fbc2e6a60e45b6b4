"""How a judge says what a call must do: it returns an Answer, or raises one of the errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from support.accuracy import FLOAT_TYPES, INDEX_TYPES, Expected, assert_accurate

VAST = 2**48  # No address space holds this many elements.
_AFFORDABLE = 500_000


class InvalidError(Exception):
    """The call must be refused."""


class VastError(Exception):
    """The call may be refused, and must be unless it has no work to do."""


class CostlyError(Exception):
    """The call is not made, since it might take gigabytes and succeed."""


class UndefinedError(CostlyError):
    """The call has no right result, as with a forged grouping. test_forgeries.py makes these."""


@dataclass(frozen=True)
class Answer:
    verify: Callable[..., None]  # Takes the results, on the CPU.
    bad_values: bool = False  # These raise on the CPU, and anywhere under ASCEND_RAGGED_CHECK.
    bad_settings: bool = False  # These raise only under ASCEND_RAGGED_CHECK.
    can_show: bool = True  # Whether the results can show bad values. If not, those always raise.


@dataclass(frozen=True)
class Operator:
    """`draw(dice)` lists valid arguments in the schema's order, and `judge` takes any."""

    name: str
    draw: Callable[..., list]
    judge: Callable[..., Answer]
    serves: str | None = None  # The public name, which a private operator uses in its errors.
    has_derivative: bool = True

    def __str__(self):
        return self.name


def need(condition):
    if not condition:
        raise InvalidError


def need_floats(*tensors):
    need(all(tensor.dtype in FLOAT_TYPES for tensor in tensors))


def need_integers(*tensors):
    need(all(tensor.dtype in INDEX_TYPES for tensor in tensors))


def need_alike(a, b):
    need((a.dtype, a.shape) == (b.dtype, b.shape))


def extent(shape):
    return math.prod(filter(None, shape))


def afford(*shapes):
    """A judge calls this before it reads any value."""
    extents = [extent(shape) for shape in shapes]
    if any(_AFFORDABLE < count < VAST for count in extents):
        raise CostlyError
    if max(extents) >= VAST:
        raise VastError


def rises_from_zero(bounds):
    return bounds[0] == 0 and bounds == sorted(bounds)


def poison_like(tensor):
    inexact = tensor.is_floating_point() or tensor.is_complex()
    return torch.full(tensor.shape, torch.nan if inexact else -1).to(tensor.dtype)


def assert_equal(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.is_floating_point():
        actual, expected = actual.double(), expected.double()
    assert ((actual == expected) | (actual.isnan() & expected.isnan())).all(), (actual, expected)


def equals(*expected, bad_values=False):
    def verify(*results):
        for result, wanted in zip(results, expected, strict=True):
            assert_equal(result, wanted)

    return Answer(verify, bad_values)


def spoiled(*like):
    return equals(*map(poison_like, like), bad_values=True)


def close_to(expected: Expected, dtype, bad_values=False):
    def verify(result):
        if dtype.itemsize == 1:  # Rounded once, from a sum that may lie on either side of a tie.
            torch.testing.assert_close(
                result.double(), expected.values, rtol=0.07, atol=0.002, equal_nan=True
            )
            return
        # Terms that the type cannot hold may or may not overflow, depending on their order.
        too_large = expected.size.isfinite() & (expected.size > torch.finfo(dtype).max)
        values = torch.where(too_large, result.double(), expected.values)
        assert_accurate(result, Expected(values, expected.size), dtype)

    return Answer(verify, bad_values)
