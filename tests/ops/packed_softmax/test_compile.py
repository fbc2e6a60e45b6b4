"""One compiled graph serves every size."""

import pytest

from support.accuracy import assert_accurate
from support.compiling import compiled, quick_inductor

from . import oracle
from .verify import FAST, VARLEN, Scores

pytestmark = [pytest.mark.one_core_count, pytest.mark.usefixtures("fresh_compiler")]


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
