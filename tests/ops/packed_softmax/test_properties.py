"""Random batches, the same ones on every run."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.properties import draw_float_type, draw_seed, index_types, length_lists, seeded

from . import verify

pytestmark = pytest.mark.every_simd_level


@seeded(15)
@given(length_lists, st.integers(1, 5), st.sampled_from([1.0, 0.1, -2.0]), st.booleans(), st.data())
def test_softmax(backend, lengths, heads, scale, causal, data):
    draw_seed(data)
    x = 3 * torch.randn(verify.element_count(lengths, heads))
    x[torch.rand(x.shape) < data.draw(st.sampled_from([0, 0.3]), label="masked")] = (
        -scale * torch.inf
    )
    scores = verify.Scores(x.to(draw_float_type(data, backend)), lengths, heads, scale, causal)
    scores.verify(backend, data.draw(st.sampled_from(verify.FORMS)), data.draw(index_types))
