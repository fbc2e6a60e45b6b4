"""Layouts, determinism, autocast and the absence of syncs."""

import pytest
import torch

from support.accuracy import HALF_TYPES, assert_accurate
from support.backends import deterministic_with_threads, same_bits
from support.layouts import every_other_element, offset
from support.model import only_our_kernels

from . import oracle
from .verify import Scores, element_count

pytestmark = pytest.mark.one_core_count

LENGTHS = [5, 0, 33, 1, 18]


@pytest.mark.every_simd_level
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("layout", [offset, every_other_element])
def test_layout(layout, dtype, form, backend):
    scores, lengths = Scores.random(LENGTHS, 2, dtype), form.lengths(LENGTHS)
    if isinstance(lengths, torch.Tensor):
        lengths = layout(lengths)
    assert_accurate(backend.run(form.softmax, layout(scores.x), lengths, 2), scores.softmax, dtype)
    for y, g in ((layout(scores.y), scores.g), (scores.y, layout(scores.g))):
        assert_accurate(backend.run(form.gradient, y, g, lengths, 2), scores.gradient, dtype)


def test_expanded_inputs(form, backend):
    x, g = torch.randn(2, 1).expand(2, element_count(LENGTHS, 2))
    Scores(x, LENGTHS, 2, g=g).verify(backend, form)


def test_zero_length_sequences_by_hand(form, backend):
    y = backend.run(form.softmax, torch.zeros(5), form.lengths([0, 2, 0, 1]), 1)
    assert y.tolist() == [0.5, 0.5, 0.5, 0.5, 1]


def test_causal_ignores_what_lies_above_the_diagonal(form, backend):
    hidden = torch.cat([torch.ones(n, n).triu(1).flatten() for n in LENGTHS]).bool()
    x = torch.randn(hidden.shape)
    x[hidden] = torch.tensor([torch.nan, torch.inf, 1e30])[torch.arange(int(hidden.sum())) % 3]
    y = backend.run(form.softmax, x, form.lengths(LENGTHS), 1, causal=True)
    assert y.isfinite().all()
    assert_accurate(y, oracle.softmax(x.masked_fill(hidden, 0), LENGTHS, 1, causal=True), x.dtype)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_special_gradient_stays_in_its_row(value, form, backend):
    x, g = torch.randn(2, element_count(LENGTHS, 2))
    g[7] = g[100] = value
    scores = Scores(x, LENGTHS, 2, g=g)
    grad = backend.run(form.gradient, scores.y, g, form.lengths(LENGTHS), 2)
    assert (~grad.isfinite()).sum() == 5 + 33
    assert_accurate(grad, scores.gradient, x.dtype)


def test_deterministic_mode_ignores_the_thread_count(form, backend):
    lengths = [3, 250, 17, *[6] * 40, 90]
    scores, given, results = Scores.random(lengths, 2), form.lengths(lengths), []
    for threads in (1, 2, 7) if backend.kind == "cpu" else (1, 2):
        with deterministic_with_threads(threads):
            y = backend.run(form.softmax, scores.x, given, 2)
            grad = backend.run(form.gradient, scores.y, scores.g, given, 2)
        results.append(torch.stack([y, grad]))
    assert all(same_bits(results[0], result) for result in results[1:])
    assert_accurate(y, scores.softmax, y.dtype)
    assert_accurate(grad, scores.gradient, y.dtype)


@pytest.mark.parametrize("autocast_dtype", HALF_TYPES)
@pytest.mark.parametrize("dtype", [torch.float32, *HALF_TYPES])
def test_autocast_keeps_the_type(dtype, autocast_dtype, form, backend):
    scores = Scores.random([4, 9], 2, dtype)
    with torch.autocast(backend.device, dtype=autocast_dtype):
        scores.verify(backend, form)


@pytest.mark.backends("model")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("lengths", [LENGTHS, [1, 2, 0] * 1700], ids=["few", "thousands"])
def test_our_kernels_do_the_work_without_a_sync(lengths, dtype, form, backend):
    scores = Scores.random(lengths, 2, dtype)
    x, g, given = map(backend.put, (every_other_element(scores.x), scores.g, form.lengths(lengths)))
    with only_our_kernels():
        y = form.softmax(x.requires_grad_(), given, 2, scale=0.5, causal=True)
    with only_our_kernels():
        (grad,) = torch.autograd.grad(y, x, g)
    assert_accurate(grad, oracle.softmax_grad(y, g, lengths, 2, 0.5), dtype)
