"""Derivatives, bad input and the absence of syncs."""

from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from ascend_ragged import repeat
from support.accuracy import HALF_TYPES, assert_accurate
from support.backends import deterministic_with_threads, same_bits
from support.errors import assert_raises_exactly
from support.layouts import LAYOUTS
from support.model import only_our_kernels
from support.transforms import TRANSFORMS

from . import oracle
from .verify import verify_repeat, verify_sum_repeats

pytestmark = pytest.mark.one_core_count

sum_repeats = torch.ops.ascend_ragged._sum_repeats


def test_repeat_by_zero_has_a_zero_gradient(backend):
    x = backend.put(torch.ones(2, 3)).requires_grad_()
    y = repeat(x, [0, 2])
    assert y.shape == (0, 6)
    y.backward(backend.put(torch.ones(()).expand(0, 6)))  # What .sum().backward() passes.
    assert x.grad.tolist() == [[0, 0, 0]] * 2


@pytest.mark.parametrize("layout", [*LAYOUTS, lambda g: g[:1, :1, :1].expand(g.shape)])
def test_backward_takes_any_layout(layout, backend):
    x, g = backend.put(torch.randn(4, 5)).requires_grad_(), layout(torch.randn(3, 8, 15))
    repeat(x, [3, 2, 3]).backward(backend.put(g))
    assert_accurate(x.grad, oracle.sum_repeats(g, [4, 5], [3, 2, 3]), x.dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(("shape", "multiples"), [((1,), (10**6,)), ((1, 2), (10**6, 1))], ids=str)
def test_sum_of_a_million_equal_copies(shape, multiples, dtype, backend):
    copies = torch.full([size * n for size, n in zip(shape, multiples, strict=True)], 0.01)
    total = backend.run(sum_repeats, copies := copies.to(dtype), shape, multiples)
    assert_accurate(total, oracle.sum_repeats(copies, shape, multiples), dtype)


@pytest.mark.parametrize(("shape", "multiples"), [((3,), (50_000,)), ((40, 50), (9, 8))], ids=str)
def test_deterministic_mode_ignores_the_thread_count(shape, multiples, backend):
    copies, totals = torch.randn_like(torch.empty(shape).repeat(multiples)), []
    for threads in (1, 2, 5):
        with deterministic_with_threads(threads):
            totals.append(backend.run(sum_repeats, copies, shape, multiples))
    assert all(same_bits(totals[0], total) for total in totals[1:])


@pytest.mark.backends("cpu", "portable")
@pytest.mark.parametrize("element", [torch.float64, torch.complex128])
def test_gradcheck_and_gradgradcheck(element, backend):
    x = torch.randn(2, 2, dtype=element, requires_grad=True)
    function = partial(repeat, multiples=[2, 1, 2])
    assert gradcheck(function, x, check_forward_ad=True)
    assert gradgradcheck(function, x, check_fwd_over_rev=True)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_torch_func(name):
    x, transform = torch.randn(2, 3, dtype=torch.float64), TRANSFORMS[name]
    assert_close(
        transform(lambda x: repeat(x, [2, 1, 3]), x), transform(lambda x: x.repeat(2, 1, 3), x)
    )


@pytest.mark.backends("cpu", "portable")
def test_lazy_conjugation_is_resolved(backend):
    x = torch.randn(3, dtype=torch.complex64).conj()
    assert torch.equal(repeat(x, [2]), x.repeat(2))
    assert torch.equal(repeat(x.imag, [2]), x.imag.repeat(2))


@pytest.mark.parametrize("autocast_dtype", HALF_TYPES)
def test_autocast_keeps_the_type(autocast_dtype, backend):
    for dtype in (torch.float32, *HALF_TYPES):
        with torch.autocast(backend.device, dtype=autocast_dtype):
            verify_repeat(backend, torch.randn(3, 4).to(dtype), [2, 2])
            verify_sum_repeats(backend, [3, 4], [2, 2], dtype)


@pytest.mark.backends("model")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("shape", "multiples"), [((90, 1), (1, 5)), ((5, 40), (2, 3, 2)), ((2,) * 6, (2,) * 6)], ids=str
)
def test_our_kernels_do_the_work_without_a_sync(shape, multiples, dtype, backend):
    x = backend.put(torch.randn(shape).to(dtype)).requires_grad_()
    with only_our_kernels():
        y = repeat(x, multiples)
    g = backend.put(torch.randn(y.shape).to(dtype))
    with only_our_kernels():
        (grad,) = torch.autograd.grad(y, x, g)
    assert_accurate(grad, oracle.sum_repeats(g.cpu(), shape, multiples), dtype)


def too_large(multiples):
    wanted = "a result that int64 can index for shape [2, 4]"
    return multiples, f"multiples is {multiples}, expected {wanted}"


@pytest.mark.parametrize(
    ("multiples", "message"),
    [
        ([2], "multiples has 1 entries, expected at least 2, one for each dimension"),
        ([1, 2, -1], "multiples[2] is -1, expected 0 or more"),
        too_large([1, 2**62]),
        too_large([2**31, 2**30]),
        too_large([2**58, 1]),  # The elements fit, but not their bytes.
        too_large([0, 2**40, 2**40]),
    ],
)
def test_bad_multiples(multiples, message, backend):
    x = backend.put(torch.zeros(2, 4))
    assert_raises_exactly(ValueError, f"repeat: {message}", lambda: repeat(x, multiples))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ([-2], "shape is [-2], expected sizes of 0 or more"),
        ([4], "copies has shape [6], expected [12]"),
    ],
)
def test_bad_shape_of_a_sum(shape, message, backend):
    call = partial(sum_repeats, backend.put(torch.zeros(6)), shape, [3])
    assert_raises_exactly(ValueError, f"_sum_repeats: {message}", call)
