import functools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.accuracy import FLOAT_TYPES
from support.properties import draw_float_type, draw_seed, seeded

from .cases import CASES, SEAMS, TYPED
from .problem import EXTRAS, KINDS, Problem

pytestmark = [pytest.mark.every_simd_level, pytest.mark.parametrize("kind", KINDS)]

RUNS = [
    pytest.param(name, dtype, marks=[] if name in SEAMS else [pytest.mark.one_core_count])
    for name in CASES
    for dtype in (FLOAT_TYPES if name in TYPED else [torch.float32])
]


@functools.lru_cache(3)
def problem_of(name, kind, dtype):
    return CASES[name](kind).to(dtype)


@pytest.mark.parametrize(("name", "dtype"), RUNS)
def test_case(name, dtype, kind, backend):
    problem_of(name, kind, dtype).verify(backend)


@pytest.mark.one_core_count
@pytest.mark.backends("cpu", "model")
@pytest.mark.parametrize(("heads", "depth"), [(9, 7), (8, 128), (1, 990)])
def test_half_precision_rows_that_start_anywhere(heads, depth, kind, backend):
    extras = ["bias", "edge_term"]  # With edge matrices, the rows would be widened first.
    problem = Problem.with_everything(kind, heads=heads, depth=depth, extras=extras)

    def call(floats, graph):
        shifted = {
            n: torch.cat([t.new_zeros(1), t.flatten()])[1:].view_as(t) for n, t in floats.items()
        }
        return problem.call(shifted, graph)

    problem.to(torch.bfloat16).verify(backend, call=call)


@pytest.mark.one_core_count
@seeded(12)
@given(
    edges=st.integers(0, 9) | st.integers(0, 1500),
    counts=st.tuples(*[st.integers(1, 5) | st.integers(1, 200)] * 2),
    options=st.fixed_dictionaries(
        {
            **dict.fromkeys(["heads", "depth", "value_depth", "columns"], st.integers(1, 18)),
            **dict.fromkeys(["self_loops", "return_weights"], st.booleans()),
            "dropout_p": st.sampled_from([0, 0.5]),
        }
    ),
    data=st.data(),
)
def test_any_graph(edges, counts, options, data, kind, backend):
    draw_seed(data)
    extras = data.draw(st.lists(st.sampled_from(EXTRAS[kind]), unique=True))
    problem = Problem.random(kind, edges, counts, extras=extras, **options)
    problem.to(draw_float_type(data, backend)).verify(backend, prepared=data.draw(st.booleans()))
