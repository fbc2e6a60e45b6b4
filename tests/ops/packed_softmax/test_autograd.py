import math

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

from support.accuracy import HALF_TYPES, assert_accurate
from support.transforms import TRANSFORMS

from . import oracle
from .verify import Scores, element_count

pytestmark = pytest.mark.one_core_count

LENGTHS = [2, 0, 3, 1]


def leaves(count):
    size = element_count(LENGTHS, 1)
    return [torch.randn(size, dtype=torch.float64, requires_grad=True) for _ in range(count)]


@pytest.mark.parametrize("dtype", [torch.float32, *HALF_TYPES])
@pytest.mark.parametrize("lengths", [[], [9, 0, 20]], ids=str)
def test_backward_is_the_gradient_op(lengths, dtype, form, backend):
    scores = Scores.random(lengths, 2, dtype)
    x = backend.put(scores.x).requires_grad_()
    y = form.softmax(x, backend.put(form.lengths(lengths)), 2, scale=-0.5, causal=True)
    y.backward(backend.put(scores.g))
    assert_accurate(x.grad, oracle.softmax_grad(y, scores.g, lengths, 2, -0.5), dtype)


def test_known_first_and_second_derivative(form, backend):
    x = backend.put(torch.tensor([math.log(3), 0, 0, 0])).requires_grad_()
    y = form.softmax(x, backend.put(form.lengths([2])), 1)
    (first,) = torch.autograd.grad(y[0], x, create_graph=True)
    (second,) = torch.autograd.grad(first[0], x)
    assert [first[0].item(), second[0].item()] == pytest.approx([3 / 16, -3 / 32], rel=2e-5)


@pytest.mark.backends("cpu")
@pytest.mark.parametrize("op", ["softmax", "causal", "gradient"])
def test_gradcheck_and_gradgradcheck(op, form, backend):
    blocks = form.lengths(LENGTHS), 1
    function, inputs = {
        "softmax": (lambda x: form.softmax(x, *blocks), leaves(1)),
        "causal": (lambda x: form.softmax(x, *blocks, scale=-0.7, causal=True), leaves(1)),
        "gradient": (lambda y, g: form.gradient(y, g, *blocks, scale=0.3), leaves(2)),
    }[op]
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


def test_forward_mode_without_requires_grad(form, backend):
    scores, lengths = Scores.random(LENGTHS, 3), backend.put(form.lengths(LENGTHS))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(backend.put(scores.x), backend.put(scores.g))
        y, dy = forward_ad.unpack_dual(form.softmax(dual, lengths, 3, scale=2.0))
        assert_accurate(dy, oracle.softmax_grad(y, scores.g, LENGTHS, 3, 2.0), torch.float32)


def dense_causal_softmax(x, scale):
    blocks = zip(x.split([n * n for n in LENGTHS]), LENGTHS, strict=True)
    weights = [(scale * block).exp().reshape(n, n).tril() for block, n in blocks if n]
    return torch.cat([(w / w.sum(-1, keepdim=True)).flatten() for w in weights])


@pytest.mark.parametrize("scale", [0.6, 0.0])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_torch_func(name, scale, form):
    x, lengths, transform = leaves(1)[0].detach(), form.lengths(LENGTHS), TRANSFORMS[name]
    assert_close(
        transform(lambda x: form.softmax(x, lengths, 1, scale=scale, causal=True), x),
        transform(lambda x: dense_causal_softmax(x, scale), x),
    )
