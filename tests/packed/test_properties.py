"""Random batches, the same ones on every run."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.accuracy import FLOAT_TYPES, INDEX_TYPES
from support.properties import seeded

from . import verify

pytestmark = pytest.mark.every_simd_level

length_lists = st.lists(st.integers(0, 9) | st.integers(0, 80), max_size=12)
index_types, byte_types = st.sampled_from(INDEX_TYPES), st.sampled_from(verify.BYTE_TYPES)


def draw_seed(data):
    torch.default_generator.manual_seed(data.draw(st.integers(0, 2**32), "seed"))


def draw_float_type(data, backend):
    return data.draw(st.sampled_from([t for t in FLOAT_TYPES if backend.supports(t)]))


@seeded(15)
@given(length_lists, st.integers(1, 5), st.sampled_from([1.0, 0.1, -2.0]), st.booleans(), st.data())
def test_softmax(backend, lengths, heads, scale, causal, data):
    draw_seed(data)
    x = 3 * torch.randn(verify.element_count(lengths, heads))
    x[torch.rand(x.shape) < data.draw(st.sampled_from([0, 0.3]), "masked")] = -scale * torch.inf
    scores = verify.Scores(x.to(draw_float_type(data, backend)), lengths, heads, scale, causal)
    scores.verify(backend, data.draw(st.sampled_from(verify.FORMS)), data.draw(index_types))


dimensions = st.lists(
    st.tuples(*[st.integers(1, 3) | st.integers(1, 40)] * 2), min_size=1, max_size=5
).filter(lambda pairs: math.prod(size * n for size, n in pairs) < 100_000)


@seeded(15)
@given(dimensions, byte_types, st.data())
def test_repeat(backend, pairs, element, data):
    draw_seed(data)
    shape, multiples = zip(*pairs, strict=True)
    shape = shape[data.draw(st.integers(0, 1), "new dimensions") :]
    verify.verify_repeat(backend, verify.random_bits(shape, element), multiples)
    verify.verify_sum_repeats(backend, shape, multiples, draw_float_type(data, backend))


@seeded(15)
@given(length_lists, st.integers(0, 9), index_types, index_types, st.data())
def test_unpad(backend, lengths, spare, ids_type, index_type, data):
    draw_seed(data)
    ids = verify.random_bits((len(lengths), max(lengths, default=0) + spare), ids_type)
    verify.verify_unpad(backend, ids, lengths, dtype=index_type)


@seeded(15)
@given(st.tuples(*[st.integers(1, 40)] * 3), st.floats(0, 1), byte_types, st.data())
def test_unpad_input_and_pad_input(backend, shape, share, element, data):
    draw_seed(data)
    hidden, mask = verify.random_bits(shape, element), torch.rand(shape[:2]) < share
    verify.verify_unpad_input(backend, hidden, mask)
    indices = mask.flatten().nonzero().flatten().to(data.draw(index_types))
    if data.draw(st.booleans(), "shuffled"):
        indices = indices[torch.randperm(len(indices))]
    verify.verify_pad_input(backend, hidden.flatten(0, 1)[: len(indices)], indices, *shape[:2])
