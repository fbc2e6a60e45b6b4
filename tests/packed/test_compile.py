import pytest
import torch

from ascend_ragged import pad_input, repeat, unpad, unpad_input
from support.accuracy import assert_accurate
from support.compiling import compiled, opcheck, quick_inductor

from . import oracle
from .verify import FAST, VARLEN, Scores, assert_same_bits, assert_unpadded, unpad_arguments

pytestmark = [pytest.mark.one_core_count, pytest.mark.usefixtures("fresh_compiler")]

ops = torch.ops.ascend_ragged


def leaf(*shape):
    return torch.randn(*shape, 2)[..., 0].requires_grad_()


def sample_calls():
    lengths, sums, indices = [2, 0, 3], VARLEN.lengths([2, 0, 3]), torch.tensor([4, 0, 3])
    ids = unpad_arguments(torch.arange(8).view(4, 2).t(), [3, 1])
    mask = torch.tensor([[0, 1], [1, 1], [0, 0]]).t()
    return {
        "fast_softmax": ((leaf(26), lengths, 2), {"scale": 0.5, "causal": True}),
        "fast_softmax_grad": ((leaf(26), leaf(26), lengths, 2), {"scale": 0.5}),
        "varlen_softmax": ((leaf(26), sums, 2), {"causal": True}),
        "varlen_softmax_grad": ((leaf(26), leaf(26), sums, 2), {}),
        "repeat": ((leaf(2, 3), [2, 1, 3]), {}),
        "_sum_repeats": ((leaf(2, 2, 9), [2, 3], [2, 1, 3]), {}),
        "unpad": (ids, {}),
        "_unpad_by_lengths": ((ids[0], ids[3]), {}),
        "_mask_sizes": ((mask, mask.bool()), {}),
        "_mask_layout": ((mask, None, 3, 2), {}),
        "_gather_rows": ((leaf(6, 2), indices), {}),
        "_scatter_rows": ((leaf(3, 2), indices, 6), {}),
    }


@pytest.mark.backends("cpu", "portable")
@pytest.mark.parametrize("name", sample_calls())
def test_opcheck(name, backend):
    opcheck(getattr(ops, name).default, *sample_calls()[name], backend)


def assert_one_softmax_graph(form, batches, backend, compiler="aot_eager"):
    softmax, counter = compiled(
        lambda x, lengths: form.softmax(x, lengths, 2, scale=0.5, causal=True), compiler
    )
    for lengths in batches:
        scores = Scores.random(lengths, 2, scale=0.5, causal=True)
        x = backend.put(scores.x).requires_grad_()
        y = softmax(x, backend.put(form.lengths(lengths)))
        assert_accurate(y, scores.softmax, x.dtype)
        y.backward(backend.put(scores.g))
        assert_accurate(x.grad, oracle.softmax_grad(y, scores.g, lengths, 2, 0.5), x.dtype)
    assert counter.frame_count == 1


BATCHES = [[3, 5], [4, 0, 1, 9, 2], [7]]


def test_varlen_softmax_serves_every_batch_size(backend):
    assert_one_softmax_graph(VARLEN, BATCHES, backend)


@pytest.mark.backends("cpu")
def test_varlen_softmax_under_inductor(backend):
    with quick_inductor():
        assert_one_softmax_graph(VARLEN, BATCHES, backend, "inductor")


@pytest.mark.backends("cpu", "model", "npu")
def test_fast_softmax_serves_every_length(backend):
    assert_one_softmax_graph(FAST, [[3, 5], [9, 2]], backend)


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
def test_unpad_input_double_pad_input(sizes_given, backend, monkeypatch):
    if torch.__version__ < "2.10":  # There `fullgraph` does not imply this.
        monkeypatch.setattr(torch._dynamo.config, "capture_scalar_outputs", True)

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
