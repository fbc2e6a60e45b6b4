"""One compiled graph serves every size."""

import pytest
import torch

from ascend_ragged import repeat
from support.accuracy import assert_accurate
from support.bits import assert_same_bits
from support.compiling import compiled

from . import oracle

pytestmark = [pytest.mark.one_core_count, pytest.mark.usefixtures("fresh_compiler")]


@pytest.mark.backends("cpu", "model", "npu")
def test_repeat_serves_every_size(backend):
    function, counter = compiled(repeat)
    for shape, multiples in (((2, 3), [4, 5, 6]), ((7, 4), [2, 3, 2])):
        x = backend.put(torch.randn(shape)).requires_grad_()
        y = function(x, multiples)
        assert_same_bits(y, oracle.repeat(x.cpu(), multiples))
        y.backward(backend.put(g := torch.randn(y.shape)))
        assert_accurate(x.grad, oracle.sum_repeats(g, shape, multiples), x.dtype)
    assert counter.frame_count == 1
