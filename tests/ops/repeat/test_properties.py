"""Random batches, the same ones on every run."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.bits import random_bits
from support.properties import (
    byte_types,
    draw_float_type,
    draw_seed,
    seeded,
)

from . import verify

pytestmark = pytest.mark.every_simd_level

dimensions = st.lists(
    st.tuples(*[st.integers(1, 3) | st.integers(1, 40)] * 2), min_size=1, max_size=5
).filter(lambda pairs: math.prod(size * n for size, n in pairs) < 100_000)


@seeded(15)
@given(dimensions, byte_types, st.data())
def test_repeat(backend, pairs, element, data):
    draw_seed(data)
    shape, multiples = zip(*pairs, strict=True)
    shape = shape[data.draw(st.integers(0, 1), label="new dimensions") :]
    verify.verify_repeat(backend, random_bits(shape, element), multiples)
    verify.verify_sum_repeats(backend, shape, multiples, draw_float_type(data, backend))
