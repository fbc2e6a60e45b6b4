"""What one row of scores holds changes no bit of any other."""

from math import inf, nan

import pytest
import torch

from ascend_ragged import fast_softmax
from support.backends import same_bits


@pytest.mark.backends("cpu", "model")
@pytest.mark.one_core_count
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("lengths", [[3, 7, 5, 12], [9, 37, 20], [40, 131, 64]], ids=str)
def test_poison_stays_in_its_row(lengths, dtype, causal, backend):
    heads, length = 2, lengths[1]
    x = (3 * torch.randn(heads * sum(n * n for n in lengths))).to(dtype)
    place = torch.arange(len(x)) - heads * lengths[0] ** 2 - (length - 1) * length
    victim, one_score = (place >= 0) & (place < length), place == 1

    clean = backend.run(fast_softmax, x, lengths, heads, causal=causal)
    for where, value in ((one_score, nan), (one_score, inf), (victim, -inf), (one_score, 500)):
        out = backend.run(fast_softmax, x.masked_fill(where, value), lengths, heads, causal=causal)
        assert same_bits(out[~victim], clean[~victim]), value
        assert out[victim].sum() == 1 if value == 500 else out[victim].isnan().all()
