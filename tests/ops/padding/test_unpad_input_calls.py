"""Derivatives, bad input and syncs of `unpad_input`."""

from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import npu_model
from ascend_ragged import unpad_input
from support.accuracy import HALF_TYPES
from support.bits import assert_same_bits
from support.errors import assert_raises_exactly
from support.layouts import transposed
from support.model import only_our_kernels
from support.transforms import TRANSFORMS

from . import oracle
from .verify import verify_pad_input, verify_unpad_input

pytestmark = pytest.mark.one_core_count

MASK, INDICES = torch.tensor([[0, 1, 1], [1, 0, 0]]).bool(), torch.tensor([1, 2, 3])
HIDDEN = torch.arange(24.0).view(2, 3, 4)


@pytest.mark.parametrize("dtype", [torch.float32, *HALF_TYPES])
def test_backward_pads_the_gradient(dtype, backend):
    hidden, g = backend.put(HIDDEN.to(dtype)).requires_grad_(), torch.randn(3, 4).to(dtype)
    unpad_input(hidden, backend.put(MASK))[0].backward(backend.put(transposed(g)))
    assert_same_bits(hidden.grad, oracle.pad_input(g, INDICES, 2, 3))


@pytest.mark.backends("cpu", "portable")
def test_gradcheck_and_gradgradcheck(backend):
    hidden = torch.randn(2, 3, 2, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x: unpad_input(x, MASK)[0], hidden, check_forward_ad=True)
    assert gradgradcheck(lambda x: unpad_input(x, MASK)[0], hidden, check_fwd_over_rev=True)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_torch_func(name):
    transform = TRANSFORMS[name]
    assert_close(
        transform(lambda x: unpad_input(x, MASK)[0], HIDDEN),
        transform(lambda x: x.flatten(0, 1)[INDICES], HIDDEN),
    )


@pytest.mark.parametrize("autocast_dtype", HALF_TYPES)
@pytest.mark.parametrize("dtype", [torch.float32, *HALF_TYPES])
def test_autocast_keeps_the_type(dtype, autocast_dtype, backend):
    hidden = HIDDEN.to(dtype)
    with torch.autocast(backend.device, dtype=autocast_dtype):
        verify_unpad_input(backend, hidden, MASK)
        verify_pad_input(backend, hidden[0], INDICES, 2, 3)


@pytest.mark.backends("model")
@pytest.mark.parametrize("mask_type", [torch.bool, torch.int64, torch.float16])
def test_given_both_sizes_our_kernels_do_the_work_without_a_sync(mask_type, backend):
    hidden, mask, g = map(backend.put, (transposed(HIDDEN), MASK.to(mask_type), HIDDEN[0]))
    with only_our_kernels():
        tokens, *_ = unpad_input(hidden.requires_grad_(), mask, mask, total_tokens=3, max_seqlen=2)
    with only_our_kernels():
        (grad,) = torch.autograd.grad(tokens, hidden, g)
    assert_same_bits(grad, oracle.pad_input(HIDDEN[0], INDICES, 2, 3))


@pytest.mark.backends("model")
def test_learning_the_sizes_takes_one_sync(backend):
    hidden, mask = backend.put(HIDDEN), backend.put(MASK)
    with npu_model.record() as record:
        unpad_input(hidden, mask)
    assert record.host_syncs == 1


HUGE = MASK[:1, :1].expand(2**20, 2**20)


@pytest.mark.parametrize(
    ("args", "sizes", "message"),
    [
        ((HIDDEN[0, 0], MASK), {}, "hidden_states has shape [4], expected [batch, seqlen, ...]"),
        (
            (HIDDEN, MASK.t()),
            {},
            "attention_mask has shape [3, 2], expected [2, 3] like hidden_states",
        ),
        (
            (HIDDEN, MASK, MASK[0]),
            {},
            "unused_mask has shape [3], expected [2, 3] like attention_mask",
        ),
        ((HIDDEN, MASK), {"total_tokens": -1}, "total_tokens is -1, expected a value in [0, 6]"),
        ((HIDDEN, MASK), {"total_tokens": 7}, "total_tokens is 7, expected a value in [0, 6]"),
        ((HIDDEN, MASK), {"max_seqlen": -1}, "max_seqlen is -1, expected 0 or more"),
        (
            (HUGE, HUGE),
            {},
            "attention_mask has shape [1048576, 1048576], "
            "expected [batch, seqlen] with under 2^31 elements",
        ),
    ],
)
def test_bad_argument(args, sizes, message, backend):
    call = partial(unpad_input, *map(backend.put, args), **sizes)
    assert_raises_exactly(ValueError, f"unpad_input: {message}", call)


@pytest.mark.backends("model", "npu", "cuda")
def test_mixed_devices(backend):
    hidden, mask = backend.put(HIDDEN), backend.put(MASK)
    for masks, name, like in (
        ((MASK,), "attention_mask", "hidden_states"),
        ((mask, MASK), "unused_mask", "attention_mask"),
    ):
        message = f"unpad_input: {name} is on cpu, expected {hidden.device} like {like}"
        assert_raises_exactly(ValueError, message, partial(unpad_input, hidden, *masks))


WRONG_SIZES = pytest.mark.parametrize(
    ("total", "longest", "message"),
    [
        *[(n, 2, f"total_tokens is {n}, expected 3, the number of tokens kept") for n in (0, 2, 6)],
        (3, 1, "max_seqlen is 1, expected at least 2"),
    ],
)


@WRONG_SIZES
def test_wrong_sizes_raise(total, longest, message, checked):
    args = map(checked.put, (HIDDEN, MASK))
    call = partial(unpad_input, *args, total_tokens=total, max_seqlen=longest)
    assert_raises_exactly(ValueError, f"unpad_input: {message}", call)


@pytest.mark.backends("portable", "model", "npu", "cuda")
@WRONG_SIZES
def test_wrong_sizes_spoil_every_result(total, longest, message, unchecked):
    args = map(unchecked.put, (HIDDEN, MASK))
    tokens, indices, sums, _, used = unpad_input(*args, total_tokens=total, max_seqlen=longest)
    assert tokens.shape == (total, 4)
    assert tokens.cpu().isnan().all()
    assert all((result.cpu() == -1).all() for result in (indices, sums, used))


def test_checking_accepts_good_values(checked):
    verify_unpad_input(checked, HIDDEN, MASK)
    verify_pad_input(checked, HIDDEN[0], INDICES, 2, 3)
