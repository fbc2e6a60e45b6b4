"""Random graphs, the same ones on every run."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.accuracy import FLOAT_TYPES, INDEX_TYPES
from support.properties import seeded

from .verify import BY_INDEX, BY_PTR, Problem

group_sizes = st.lists(st.integers(0, 5) | st.integers(0, 300), min_size=1, max_size=30)


def draw_scores(data, edges, backend):
    torch.default_generator.manual_seed(data.draw(st.integers(0, 2**32), label="seed"))
    x = 4 * torch.randn(edges, data.draw(st.integers(1, 40), label="width"))
    x[torch.rand(x.shape) < data.draw(st.sampled_from([0, 0.3]), label="masked")] = -torch.inf
    return x.to(data.draw(st.sampled_from([t for t in FLOAT_TYPES if backend.supports(t)])))


@pytest.mark.every_simd_level
@seeded(25)
@given(sizes=group_sizes, index_dtype=st.sampled_from(INDEX_TYPES), data=st.data())
def test_any_boundaries(sizes, index_dtype, data, backend):
    index = torch.repeat_interleave(torch.tensor(sizes))
    problem = Problem(draw_scores(data, len(index), backend), index, len(sizes))
    problem.verify(backend, BY_PTR, index_dtype)


@pytest.mark.every_simd_level
@seeded(25)
@given(sizes=group_sizes, bits=st.sampled_from([5, 12, 24, 31, 40, 63]), data=st.data())
def test_any_ids_in_any_order(sizes, bits, data, backend):
    ids = data.draw(st.tuples(*[st.integers(0, 2**bits - 1)] * len(sizes)), label="ids")
    index = torch.tensor(ids).repeat_interleave(torch.tensor(sizes))
    src = draw_scores(data, len(index), backend)
    if data.draw(st.booleans(), label="shuffled"):
        index = index[torch.randperm(len(index))]
    nodes = data.draw(st.sampled_from([None, 2**bits] if bits < 63 else [None]), label="nodes")
    index_dtype = data.draw(st.sampled_from(INDEX_TYPES if bits <= 31 else INDEX_TYPES[:1]))
    Problem(src, index, nodes).verify(backend, BY_INDEX, index_dtype)
