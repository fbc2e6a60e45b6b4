"""A grouping is a tensor, so a caller can hand over any numbers as one."""

import re

import pytest
import torch

from ops.group_softmax import oracle
from support.accuracy import assert_accurate

ops = torch.ops.ascend_ragged
pytestmark = pytest.mark.one_core_count


@pytest.fixture
def problem(backend):
    src, index = torch.randn(5000, 3), torch.randint(300, (5000,))
    return src, index, ops._group(backend.put(index), 300).cpu()


def test_a_grouping_serves_both_passes(problem, backend):
    src, index, grouping = problem
    y = backend.run(ops._grouped_softmax, src, index, 300, grouping)
    assert_accurate(y, oracle.softmax(src, index), src.dtype)
    gradient = backend.run(ops._grouped_softmax_grad, index, y, src, 300, grouping)
    assert_accurate(gradient, oracle.softmax_grad(index, y, src), src.dtype)


def test_a_grouping_of_another_size_is_refused(problem, backend):
    src, index, grouping = problem
    with pytest.raises(ValueError, match="grouping has shape"):
        backend.run(ops._grouped_softmax, src, index, 300, grouping[1:])


@pytest.mark.backends("model")
@pytest.mark.parametrize("share", [0.001, 0.1, 1])
@pytest.mark.parametrize("bound", [2, 6000, 2**31])
def test_a_forged_grouping_stays_in_bounds(problem, share, bound, backend):
    """Rows that it names twice or not at all make the result undefined, but nothing worse."""
    src, index, grouping = problem
    noise = torch.randint(-bound, bound, grouping.shape, dtype=torch.int32)
    forged = noise.where(torch.rand(grouping.shape) < share, grouping)
    placed = map(backend.put, (src, index, 300, forged))
    try:
        assert ops._grouped_softmax(*placed).shape == src.shape
    except RuntimeError as violation:
        assert re.search(
            "race between|missing PipeBarrier<PIPE_MTE3>|never-written", str(violation)
        )
