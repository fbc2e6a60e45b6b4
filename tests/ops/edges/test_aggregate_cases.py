import functools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.accuracy import FLOAT_TYPES
from support.properties import draw_float_type, draw_seed, seeded

from .aggregation import CASES, NARROW, REDUCTIONS, SEAMS, TYPED, Aggregation

pytestmark = pytest.mark.every_simd_level

RUNS = [
    pytest.param(name, reduce, dtype, marks=[] if name in SEAMS else [pytest.mark.one_core_count])
    for name in CASES
    for reduce in (REDUCTIONS if name in TYPED else REDUCTIONS[:3])
    for dtype in (FLOAT_TYPES if name in TYPED else [torch.float32])
]


@functools.lru_cache(1)
def problem_of(name, reduce, dtype):
    return CASES[name](reduce).map(lambda t: t.to(dtype))


@pytest.mark.parametrize(("name", "reduce", "dtype"), RUNS)
def test_case(name, reduce, dtype, backend):
    problem_of(name, reduce, dtype).verify(backend)


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("reduce", REDUCTIONS[:2])
@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.backends("cpu")
def test_narrow_rows_with_a_plain_index(name, reduce, dtype, backend):
    problem_of(name, reduce, dtype).verify(backend, prepared=False)


@pytest.mark.one_core_count
@seeded(30)
@given(
    edges=st.integers(0, 9) | st.integers(0, 1500),
    nodes=st.integers(1, 5) | st.integers(1, 200),
    row=st.tuples(st.integers(1, 9), st.integers(1, 18)),
    weight_dims=st.integers(0, 2),
    self_loops=st.booleans(),
    reduce=st.sampled_from(REDUCTIONS),
    data=st.data(),
)
def test_any_graph(edges, nodes, row, weight_dims, self_loops, reduce, data, backend):
    draw_seed(data)
    heads, dtype = [None, (), row[:1]][weight_dims], draw_float_type(data, backend)
    problem = Aggregation.random(
        edges, (nodes, nodes), row=row, heads=heads, self_loops=self_loops, reduce=reduce
    )
    problem.map(lambda t: t.to(dtype)).verify(backend, prepared=data.draw(st.booleans()))
