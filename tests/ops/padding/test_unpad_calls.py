"""Bad input to `unpad`, and the absence of syncs."""

from functools import partial

import pytest
import torch

from ascend_ragged import unpad
from support.errors import assert_raises_exactly
from support.model import only_our_kernels

from .verify import assert_unpadded, unpad_arguments, verify_unpad

pytestmark = pytest.mark.one_core_count

IDS, OFFSETS, TOKENS, LENGTHS = unpad_arguments(torch.ones(2, 3, dtype=torch.int64), [2, 1])
INTEGERS = "expected int32 or int64"
BAD_TYPES = [
    ((IDS.float(), OFFSETS, TOKENS, LENGTHS), f"input_ids has dtype float32, {INTEGERS}"),
    ((IDS, OFFSETS.short(), TOKENS, LENGTHS), f"cum_offsets_now has dtype int16, {INTEGERS}"),
    ((IDS, OFFSETS, TOKENS.half(), LENGTHS), f"token_num has dtype float16, {INTEGERS}"),
    ((IDS, None, None, LENGTHS.bool()), f"seq_len has dtype bool, {INTEGERS}"),
    ((IDS,), "seq_len is None, expected a tensor"),
]
BAD_SIZES = [
    ((IDS[0], OFFSETS, TOKENS, LENGTHS), "input_ids has shape [3], expected two dimensions"),
    ((IDS, OFFSETS, TOKENS, LENGTHS.t()), "seq_len has shape [1, 2], expected [2, 1] or [2]"),
    ((IDS[:1], None, None, LENGTHS[0, 0]), "seq_len has shape [], expected [1, 1] or [1]"),
    ((IDS, OFFSETS[0], TOKENS, LENGTHS), "cum_offsets_now has shape [1], expected [2, 1] or [2]"),
    ((IDS, OFFSETS, LENGTHS, LENGTHS), "token_num has shape [2, 1], expected [1, 1] or [1]"),
    (
        (IDS[:, :1].expand(2, 2**40), None, None, LENGTHS),
        "input_ids has shape [2, 1099511627776], expected under 2^31 elements for int32 offsets",
    ),
]


@pytest.mark.parametrize(
    ("error", "args", "message"),
    [(TypeError, *row) for row in BAD_TYPES] + [(ValueError, *row) for row in BAD_SIZES],
)
def test_bad_argument(error, args, message, backend):
    assert_raises_exactly(error, f"unpad: {message}", partial(unpad, *map(backend.put, args)))


@pytest.mark.backends("model", "npu", "cuda")
def test_mixed_devices(backend):
    ids = backend.put(IDS)
    message = f"unpad: seq_len is on cpu, expected {ids.device} like input_ids"
    assert_raises_exactly(ValueError, message, lambda: unpad(ids, seq_len=LENGTHS))


PADDING, TOTAL = "the running sum of the padding", "the sum of seq_len"
# Each spoils one element of the arguments for 3,000 rows that hold 2 ids out of 3.
CONTRADICTIONS = pytest.mark.parametrize(
    ("name", "row", "value", "expected"),
    [
        ("seq_len", 0, -1, "a value in [0, 3]"),
        ("seq_len", 2999, 4, "a value in [0, 3]"),
        ("seq_len", 1500, 2**31 - 1, "a value in [0, 3]"),
        ("seq_len", 7, 2**32 + 2, "a value in [0, 3]"),
        ("cum_offsets_now", 0, 0, f"1, {PADDING}"),
        ("cum_offsets_now", 1500, -(2**31), f"1501, {PADDING}"),
        ("cum_offsets_now", 2999, 3001, f"3000, {PADDING}"),
        ("cum_offsets_now", 7, 2**32 + 8, f"8, {PADDING}"),
        ("token_num", 0, 5999, f"6000, {TOTAL}"),
        ("token_num", 0, 2**32 + 6000, f"6000, {TOTAL}"),
    ],
)


def spoiled_calls(name, row, value):
    dtype = torch.int32 if value < 2**31 else torch.int64
    args = unpad_arguments(torch.ones(3000, 3, dtype=torch.int64), [2] * 3000, dtype)
    args[["cum_offsets_now", "token_num", "seq_len"].index(name) + 1][row] = value
    return [args, (args[0], None, None, args[3])] if name == "seq_len" else [args]


@CONTRADICTIONS
def test_contradiction_raises(name, row, value, expected, checked):
    where = name if name == "token_num" else f"{name}[{row}]"
    for args in spoiled_calls(name, row, value):
        call = partial(unpad, *map(checked.put, args))
        assert_raises_exactly(ValueError, f"unpad: {where} is {value}, expected {expected}", call)


@pytest.mark.backends("portable", "model", "npu", "cuda")
@CONTRADICTIONS
def test_contradiction_spoils_every_result(name, row, value, expected, unchecked):
    for args in spoiled_calls(name, row, value):
        assert all((result == -1).all() for result in unchecked.run(unpad, *args))


def test_checking_accepts_good_values(checked):
    verify_unpad(checked, IDS, [2, 1])


@pytest.mark.backends("model")
@pytest.mark.parametrize("derived", [False, True])
def test_our_kernels_do_the_work_without_a_sync(derived, backend):
    ids, offsets, tokens, lengths = map(backend.put, (IDS, OFFSETS, TOKENS, LENGTHS))
    with only_our_kernels():
        results = unpad(ids, seq_len=lengths) if derived else unpad(ids, offsets, tokens, lengths)
    assert_unpadded(results, IDS, [2, 1], OFFSETS)
