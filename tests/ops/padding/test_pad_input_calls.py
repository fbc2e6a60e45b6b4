"""Derivatives, bad input and the absence of syncs in `pad_input`."""

from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from ascend_ragged import pad_input
from support.bits import assert_same_bits
from support.errors import assert_raises_exactly
from support.model import only_our_kernels
from support.transforms import TRANSFORMS

from . import oracle

pytestmark = pytest.mark.one_core_count

TOKENS, INDICES = torch.arange(6.0).view(3, 2), torch.tensor([4, 0, 3])
gather_rows = torch.ops.ascend_ragged._gather_rows  # The gradient.
pad = partial(pad_input, indices=INDICES, batch=2, seqlen=3)


@pytest.mark.backends("cpu", "portable")
def test_gradcheck_and_gradgradcheck(backend):
    tokens = TOKENS.double().requires_grad_()
    assert gradcheck(pad, tokens, check_forward_ad=True)
    assert gradgradcheck(pad, tokens, check_fwd_over_rev=True)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_torch_func(name):
    placing, transform = torch.eye(6)[:, INDICES], TRANSFORMS[name]
    assert_close(transform(pad, TOKENS), transform(lambda x: (placing @ x).view(2, 3, 2), TOKENS))


@pytest.mark.backends("model")
@pytest.mark.parametrize("index_dtype", [torch.int64, torch.int32])
def test_our_kernels_do_the_work_without_a_sync(index_dtype, backend):
    g = torch.randn(2, 3, 2)
    tokens, indices, device_g = map(backend.put, (TOKENS, INDICES.to(index_dtype), g))
    with only_our_kernels():
        padded = pad_input(tokens.requires_grad_(), indices, 2, 3)
    with only_our_kernels():
        (grad,) = torch.autograd.grad(padded, tokens, device_g)
    assert_same_bits(padded, oracle.pad_input(TOKENS, INDICES, 2, 3))
    assert_same_bits(grad, g.view(6, 2)[INDICES])


def bad_sizes(batch, seqlen):
    wanted = "sizes of 0 or more whose product int64 can hold"
    message = f"batch and seqlen are {batch} and {seqlen}, expected {wanted}"
    return ValueError, (TOKENS, INDICES, batch, seqlen), message


@pytest.mark.parametrize(
    ("error", "args", "message"),
    [
        (
            TypeError,
            (TOKENS, INDICES.float(), 2, 3),
            "indices has dtype float32, expected int32 or int64",
        ),
        (
            ValueError,
            (TOKENS[0, 0], INDICES, 2, 3),
            "hidden_states has shape [], expected at least one dimension",
        ),
        (
            ValueError,
            (TOKENS, INDICES[None], 2, 3),
            "indices has shape [1, 3], expected one dimension",
        ),
        (
            ValueError,
            (TOKENS, INDICES[:2], 2, 3),
            "indices has shape [2], expected [3], one for each token",
        ),
        bad_sizes(-2, -3),
        bad_sizes(2**32, 2**32),
        (
            ValueError,
            (TOKENS, INDICES, 2**30, 2**30),
            f"batch * seqlen is {2**60}, expected a size that int64 can index",
        ),
    ],
)
def test_bad_argument(error, args, message, backend):
    call = partial(pad_input, *map(backend.put, args))
    assert_raises_exactly(error, f"pad_input: {message}", call)


@pytest.mark.backends("model", "npu", "cuda")
def test_mixed_devices(backend):
    tokens = backend.put(TOKENS)
    message = f"pad_input: indices is on cpu, expected {tokens.device} like hidden_states"
    assert_raises_exactly(ValueError, message, lambda: pad(tokens))


BAD_INDICES = pytest.mark.parametrize(
    ("at", "bad", "index_dtype"),
    [
        (2999, 6000, torch.int64),
        (0, -1, torch.int64),
        (1500, 2**32 + 3000, torch.int64),
        (7, -(2**63), torch.int64),
        (2999, 2**31 - 1, torch.int32),
        (1500, -1, torch.int32),
    ],
)


def spoiled_indices(at, bad, index_dtype):
    indices = torch.arange(0, 6000, 2, dtype=index_dtype)
    indices[at] = bad
    return indices


@BAD_INDICES
def test_bad_index_raises(at, bad, index_dtype, checked):
    rows, indices = map(checked.put, (torch.zeros(6000, 2), spoiled_indices(at, bad, index_dtype)))
    message = f"indices[{at}] is {bad}, expected a value in [0, batch * seqlen = 6000)"
    for op, call in (
        ("pad_input", lambda: pad_input(rows[:3000], indices, 2, 3000)),
        ("unpad_input", lambda: gather_rows(rows, indices)),
    ):
        assert_raises_exactly(IndexError, f"{op}: {message}", call)


def test_tokens_but_no_room_raises(checked):
    call = partial(pad_input, checked.put(TOKENS), checked.put(INDICES), 0, 3)
    message = "pad_input: indices[0] is 4, expected a value in [0, batch * seqlen = 0)"
    assert_raises_exactly(IndexError, message, call)


@pytest.mark.backends("portable", "model", "npu", "cuda")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
@BAD_INDICES
def test_bad_index_spoils_all_padded_rows_but_one_picked_row(
    at, bad, index_dtype, dtype, unchecked
):
    def spoiled(result):
        return result.isnan() if dtype.is_floating_point else result == -1

    rows, indices = (9 * torch.rand(6000, 3)).to(dtype), spoiled_indices(at, bad, index_dtype)
    assert spoiled(unchecked.run(pad_input, rows[:3000], indices, 2, 3000)).all()
    picked, good = unchecked.run(gather_rows, rows, indices), torch.arange(3000) != at
    assert spoiled(picked[at]).all()
    assert_same_bits(picked[good], rows[::2][good])


@pytest.mark.parametrize("count", [2, 3000])
def test_only_the_token_that_is_kept_gets_the_gradient(count, backend):
    indices, g = torch.randint(count // 2, (count,)), torch.randn(1, count, 3)
    tokens = backend.put(torch.randn(count, 3)).requires_grad_()
    pad_input(tokens, backend.put(indices), 1, count).backward(backend.put(g))
    owners = {row: token for token, row in enumerate(indices.tolist())}
    expected = torch.zeros(count, 3)
    expected[list(owners.values())] = g[0, list(owners)]
    assert_same_bits(tokens.grad, expected)


def test_repeated_indices_to_second_order():
    repeating = partial(pad_input, indices=torch.tensor([4, 0, 4]), batch=2, seqlen=3)
    tokens = TOKENS.double().requires_grad_()
    assert gradcheck(repeating, tokens, check_forward_ad=True)
    assert gradgradcheck(repeating, tokens)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.uint16])
def test_a_type_with_no_value_for_bad_raises_on_every_device(dtype, unchecked):
    rows, indices = torch.ones(3, 2, dtype=dtype), torch.tensor([0, 7, 1])
    for call in (partial(pad_input, batch=2, seqlen=3), gather_rows):
        with pytest.raises(IndexError, match=r"indices\[1\] is 7"):
            unchecked.run(call, rows, indices)
