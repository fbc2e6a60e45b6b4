"""Random graphs, the same ones on every run."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.accuracy import FLOAT_TYPES, INDEX_TYPES
from support.properties import seeded

from .problem import Problem


@pytest.mark.every_simd_level
@seeded(20)
@given(
    degrees=st.lists(st.integers(0, 4) | st.integers(0, 300), min_size=1, max_size=20),
    sources=st.integers(1, 50),
    heads=st.integers(1, 12),
    depth=st.integers(1, 70),
    shuffled=st.booleans(),
    ids=st.tuples(*[st.sampled_from(INDEX_TYPES)] * 2),
    data=st.data(),
)
def test_any_graph(degrees, sources, heads, depth, shuffled, ids, data, backend):
    torch.default_generator.manual_seed(data.draw(st.integers(0, 2**32), label="seed"))
    dst = torch.repeat_interleave(torch.tensor(degrees))
    if shuffled:
        dst = dst[torch.randperm(len(dst))]
    dtype = data.draw(
        st.sampled_from([t for t in FLOAT_TYPES if backend.supports(t)]), label="dtype"
    )
    problem = Problem.on(dst, len(degrees), sources, heads, depth).to(dtype).with_ids(*ids)
    problem.verify_with_gradients(backend)
