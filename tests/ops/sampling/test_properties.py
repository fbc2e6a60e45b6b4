"""Random batches, the same ones on every run."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.accuracy import FLOAT_TYPES
from support.properties import seeded

from . import cases
from .verify import Batch, spread_uniform, verify_topp_sample

pytestmark = pytest.mark.every_simd_level

vocabularies = st.integers(1, 200) | st.integers(1, 9000)
SETTINGS = {
    "temperature": st.sampled_from([0.0, 1.0]) | st.floats(0.01, 30),
    "top_k": st.just(0) | vocabularies,
    "top_p": st.just(1.0) | st.floats(0, 1),
    "min_p": st.just(0.0) | st.floats(1e-4, 1),
}


def draw_seed_and_type(data, backend):
    torch.default_generator.manual_seed(data.draw(st.integers(0, 2**32), label="seed"))
    return data.draw(st.sampled_from([t for t in FLOAT_TYPES if backend.supports(t)]))


@seeded(15)
@given(st.sampled_from([cases.normal, *cases.KINDS]), st.integers(1, 5), vocabularies, st.data())
def test_filter_logits_and_sample(backend, kind, rows, vocabulary, data):
    dtype = draw_seed_and_type(data, backend)
    chosen = {
        name: data.draw(
            value | st.lists(value, min_size=rows, max_size=rows).map(torch.tensor), label=name
        )
        for name, value in SETTINGS.items()
    }
    chosen |= {name: data.draw(st.booleans(), label=name) for name in cases.VLLM}
    Batch(kind(rows, vocabulary).to(dtype), **chosen).verify(backend)


@seeded(15)
@given(st.integers(1, 70), st.integers(1, 300), st.data())
def test_topp_sample(backend, rows, vocabulary, data):
    dtype = draw_seed_and_type(data, backend)
    sums = (torch.randint(3, (rows, vocabulary)).cumsum(1) / vocabulary).to(dtype)
    top_p = sums.gather(1, torch.randint(vocabulary, (rows, 1)))
    verify_topp_sample(backend, sums, top_p, spread_uniform(rows))
