"""Random batches, the same ones on every run."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.bits import random_bits
from support.properties import byte_types, draw_seed, index_types, length_lists, seeded

from . import verify

pytestmark = pytest.mark.every_simd_level


@seeded(15)
@given(length_lists, st.integers(0, 9), index_types, index_types, st.data())
def test_unpad(backend, lengths, spare, ids_type, index_type, data):
    draw_seed(data)
    ids = random_bits((len(lengths), max(lengths, default=0) + spare), ids_type)
    verify.verify_unpad(backend, ids, lengths, dtype=index_type)


@seeded(15)
@given(st.tuples(*[st.integers(1, 40)] * 3), st.floats(0, 1), byte_types, st.data())
def test_unpad_input_and_pad_input(backend, shape, share, element, data):
    draw_seed(data)
    hidden, mask = random_bits(shape, element), torch.rand(shape[:2]) < share
    verify.verify_unpad_input(backend, hidden, mask)
    indices = mask.flatten().nonzero().flatten().to(data.draw(index_types))
    if data.draw(st.booleans(), label="shuffled"):
        indices = indices[torch.randperm(len(indices))]
    verify.verify_pad_input(backend, hidden.flatten(0, 1)[: len(indices)], indices, *shape[:2])
