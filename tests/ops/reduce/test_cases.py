"""The case table. Each row runs all five reductions, forward and backward."""

import zlib
from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.accuracy import FLOAT_TYPES, HALF_TYPES
from support.ids import ordered, runs, shuffled, skewed, uniform
from support.properties import draw_float_type, draw_seed, index_types, seeded

from .verify import REDUCTIONS, verify


class Case(NamedTuple):
    name: str
    ids: Callable
    row: tuple = (8,)
    values: Callable = torch.randn
    dtypes: tuple = (torch.float32,)
    spare_groups: int = 2  # Empty ones at the end.
    large: bool = False  # The host model runs it with one core count only.


def ties(shape):
    return torch.randint(-1, 2, shape).float()


def special(shape):
    x = torch.randn(shape)
    for value, share in ((-inf, 0.3), (inf, 0.01), (nan, 0.01)):
        x[torch.rand(shape) < share] = value
    return x


def around(level):
    return lambda shape: level + torch.randn(shape)


def small_and_equal(shape):
    """A running sum in float32 would drift, and one in a half type would stall."""
    return torch.full(shape, 0.03)


CASES = [
    Case("typical", uniform(3000, 400), dtypes=FLOAT_TYPES),
    Case("int32", lambda: uniform(3000, 400)().int()),
    Case("no_rows", runs(0), dtypes=FLOAT_TYPES),
    Case("no_rows_no_groups", runs(0), spare_groups=0),
    Case("one_row", runs(1), spare_groups=0),
    Case("single_rows", runs(*[1] * 700), (3,)),
    Case("mostly_empty", uniform(300, 70_000), (2,)),
    Case("hubs", runs(1, 5000, 0, 63, 64, 65, 2, 3000, 127, 128, 129), dtypes=FLOAT_TYPES[:2]),
    Case("wide_hub", runs(2, 900, 1), (70,)),
    Case("many_wide_hubs", runs(*[130] * 12, 900), (300,), large=True),
    Case("ties", skewed(2000, 300), values=ties, dtypes=FLOAT_TYPES),
    Case("special", skewed(1500, 500), (5,), special, FLOAT_TYPES),
    Case(
        "special_in_hubs",
        runs(3000, 3, 2500),
        (19,),
        lambda shape: special(shape).where(torch.rand(shape) < 0.01, 1),
    ),
    Case("far_above", uniform(600, 90), values=around(2000), dtypes=FLOAT_TYPES),
    Case("far_below", uniform(600, 90), values=around(-300), dtypes=FLOAT_TYPES),
    Case("flat", uniform(500, 60), ()),
    Case("four_dimensions", uniform(200, 30), (2, 3, 5)),
    Case("width_0", uniform(50, 6), (0,)),
    *[
        Case(
            f"width_{width}",
            skewed(9000 // (width + 7) + 40, 50),
            (width,),
            dtypes=FLOAT_TYPES[:2],
            large=True,
        )
        for width in (1, 2, 3, 4, 7, 12, 16, 17, 33, 64, 100, 256, 257, 513, 1024, 2500)
    ],
    Case(
        "a_million",
        runs(3, 1_000_000),
        (1,),
        small_and_equal,
        (torch.float32, *HALF_TYPES),
        large=True,
    ),
]
ORDERS = {"unsorted": shuffled, "sorted": ordered, "ptr": ordered}
RUNS = [
    pytest.param(
        case,
        dtype,
        id=f"{case.name}-{dtype}",
        marks=[pytest.mark.one_core_count] * (case.large or dtype is not torch.float32)
        + [pytest.mark.slow_on_950] * (case.name == "a_million"),
    )
    for case in CASES
    for dtype in case.dtypes
]


@pytest.mark.every_simd_level
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("case", "dtype"), RUNS)
def test_case(case, dtype, order, backend):
    torch.default_generator.manual_seed(zlib.crc32(case.name.encode()))
    index = ORDERS[order](case.ids)()
    src = case.values((len(index), *case.row)).to(dtype)
    groups = (int(index.max()) + 1 if len(index) else 0) + case.spare_groups
    for how in REDUCTIONS:
        verify(backend, src, index, groups, how, by_ptr=order == "ptr")


@seeded(40)
@given(data=st.data())
def test_any_sizes(backend, data):
    draw_seed(data)
    rows, groups, width = (data.draw(st.integers(1, most)) for most in (600, 80, 40))
    order = data.draw(st.sampled_from(list(ORDERS)))
    index = ORDERS[order](skewed(rows, groups))().to(data.draw(index_types))
    values = data.draw(st.sampled_from([torch.randn, ties, special]))
    src = values((rows, width)).to(draw_float_type(data, backend))
    verify(backend, src, index, groups, data.draw(st.sampled_from(REDUCTIONS)), order == "ptr")
