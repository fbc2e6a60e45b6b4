"""What one group and column holds changes no bit of any other."""

from math import inf, nan

import pytest
import torch

from ascend_ragged import graph_softmax, segment_softmax
from support.backends import same_bits

# The victim is the group in the middle. Long groups outgrow a tile, and cross the cores' strips.
SIZES = {"short": [3, 1, 8, 5, 17, 2, 4] * 15, "long": [5, 900, 7, 1100, 3, 300, 9]}


@pytest.mark.backends("cpu", "model")
@pytest.mark.one_core_count
@pytest.mark.parametrize(
    ("columns", "dtype"), [(8, torch.float32), (3, torch.float32), (8, torch.bfloat16)], ids=str
)
@pytest.mark.parametrize("groups", SIZES)
@pytest.mark.parametrize("route", ["ptr", "sorted", "unsorted"])
def test_poison_stays_in_its_group_and_column(route, groups, columns, dtype, backend):
    sizes = torch.tensor(SIZES[groups])
    index = torch.repeat_interleave(sizes)
    if route == "unsorted":
        index = index[torch.randperm(len(index))]
    ptr = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
    op, grouping = (segment_softmax, ptr) if route == "ptr" else (graph_softmax, index)
    src = (3 * torch.randn(len(index), columns)).to(dtype)
    victim = (index == len(sizes) // 2)[:, None] & (torch.arange(columns) == 1)
    one_score = victim & (victim.cumsum(0) == 2)

    clean = backend.run(op, src, grouping)
    for where, value in ((one_score, nan), (one_score, inf), (victim, -inf), (one_score, 500)):
        out = backend.run(op, src.masked_fill(where, value), grouping)
        assert same_bits(out[~victim], clean[~victim]), value
        assert out[victim].sum() == 1 if value == 500 else out[victim].isnan().all()
