"""One compiled graph serves every size."""

import pytest
import torch

from ascend_ragged import pad_input, unpad, unpad_input
from support.compiling import compiled

from .verify import assert_unpadded, unpad_arguments

pytestmark = [pytest.mark.one_core_count, pytest.mark.usefixtures("fresh_compiler")]


@pytest.mark.backends("cpu", "model", "npu")
def test_unpad_serves_every_size(backend):
    function, counter = compiled(lambda *args: (unpad(*args), unpad(args[0], seq_len=args[3])))
    for width, lengths in ((5, [2, 5]), (7, [0, 7, 3])):
        args = unpad_arguments(torch.randint(99, (len(lengths), width)), lengths)
        for results in function(*map(backend.put, args)):
            assert_unpadded(results, args[0], lengths, args[1])
    assert counter.frame_count == 1


@pytest.mark.backends("cpu", "model", "npu")
@pytest.mark.parametrize("sizes_given", [False, True])
def test_unpad_input_double_pad_input(sizes_given, backend):
    def double(hidden, mask, sizes):
        tokens, indices, *_ = unpad_input(hidden, mask, **sizes)
        return pad_input(2 * tokens, indices, *mask.shape)

    function, counter = compiled(double)
    batches = [(3, [2, 1]), (3, [1, 2]), (6, [5, 0, 2, 6])]
    for seqlen, lengths in batches if sizes_given else [*batches, (3, [0, 0]), (3, [0, 1])]:
        mask = torch.arange(seqlen) < torch.tensor(lengths)[:, None]
        hidden, g = (torch.randn(len(lengths), seqlen, 5) for _ in range(2))
        sizes = {"total_tokens": sum(lengths), "max_seqlen": max(lengths)} if sizes_given else {}
        x = backend.put(hidden).requires_grad_()
        y = function(x, backend.put(mask), sizes)
        y.backward(backend.put(g))
        assert torch.equal(y.cpu(), 2 * hidden * mask[..., None])
        assert torch.equal(x.grad.cpu(), 2 * g * mask[..., None])
    assert counter.frame_count == 1
