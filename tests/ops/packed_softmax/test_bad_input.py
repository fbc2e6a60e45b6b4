from functools import partial
from math import inf, nan

import pytest
import torch

from ascend_ragged import fast_softmax, fast_softmax_grad, varlen_softmax, varlen_softmax_grad
from support.accuracy import INDEX_TYPES
from support.errors import assert_raises_exactly

from .verify import Scores

pytestmark = pytest.mark.one_core_count

X, LENGTHS, SUMS = torch.zeros(5), [2, 1], torch.tensor([0, 2, 3])
FLOATS = "expected float32, float16, bfloat16 or float64"
A_BOUNDARY = "expected one dimension with at least one boundary"
LIKE_Y = "y_grad has dtype float16, expected float32 like y"


def count(found, expected):
    return (
        f"has {found} elements, expected {expected}, head_num times the sum of the squared lengths"
    )


BAD_TYPES = [
    (fast_softmax, (X.long(), LENGTHS, 1), f"x has dtype int64, {FLOATS}"),
    (fast_softmax_grad, (X.bool(), X, LENGTHS, 1), f"y has dtype bool, {FLOATS}"),
    (fast_softmax_grad, (X, X.half(), LENGTHS, 1), LIKE_Y),
    (varlen_softmax, (X.int(), SUMS, 1), f"x has dtype int32, {FLOATS}"),
    (varlen_softmax, (X, SUMS.float(), 1), "cu_seqlens has dtype float32, expected int32 or int64"),
    (varlen_softmax_grad, (X, X.half(), SUMS, 1), LIKE_Y),
]
BAD_SIZES = [
    (fast_softmax, (X[None], LENGTHS, 1), "x has shape [1, 5], expected one dimension"),
    (fast_softmax, (X, LENGTHS, 0), "head_num is 0, expected 1 or more"),
    (fast_softmax, (X, [2, -1], 1), "q_seq_len[1] is -1, expected 0 or more"),
    (fast_softmax, (X, [2], 1), f"x {count(5, 4)}"),
    (fast_softmax, (X, LENGTHS, 2), f"x {count(5, 10)}"),
    (fast_softmax, (X, [], 1), f"x {count(5, 0)}"),
    (fast_softmax, (X[:0], [1], 1), f"x {count(0, 1)}"),
    # Each of these wraps round to 5 in 64 bits.
    (fast_softmax, (X, [2**32, 2, 1], 1), f"x {count(5, '2^63 or more')}"),
    (fast_softmax, (X, [2**31] * 4 + LENGTHS, 1), f"x {count(5, '2^63 or more')}"),
    (fast_softmax, (X[:4], [2], 2**62 + 1), f"x {count(4, '2^63 or more')}"),
    (fast_softmax_grad, (X, X, [3], 1), f"y {count(5, 9)}"),
    (fast_softmax_grad, (X, X[:4], LENGTHS, 1), "y_grad has shape [4], expected [5] like y"),
    (varlen_softmax, (X[0], SUMS, 1), "x has shape [], expected one dimension"),
    (varlen_softmax, (X, SUMS, -3), "head_num is -3, expected 1 or more"),
    (varlen_softmax, (X, SUMS[:0], 1), f"cu_seqlens has shape [0], {A_BOUNDARY}"),
    (varlen_softmax_grad, (X, X, SUMS[None], 1), f"cu_seqlens has shape [1, 3], {A_BOUNDARY}"),
    (varlen_softmax_grad, (X, X[:4], SUMS, 1), "y_grad has shape [4], expected [5] like y"),
]


@pytest.mark.parametrize(
    ("error", "op", "args", "message"),
    [(TypeError, *row) for row in BAD_TYPES] + [(ValueError, *row) for row in BAD_SIZES],
)
def test_bad_argument(error, op, args, message, backend):
    assert_raises_exactly(error, f"{op.__name__}: {message}", partial(op, *map(backend.put, args)))


@pytest.mark.parametrize("scale", [nan, inf, -inf])
def test_bad_scale(scale, form, backend):
    x, lengths = backend.put(X), backend.put(form.lengths(LENGTHS))
    for op, args in ((form.softmax, (x,)), (form.gradient, (x, x))):
        message = f"{op.__name__}: scale is {scale}, expected a finite number"
        assert_raises_exactly(ValueError, message, partial(op, *args, lengths, 1, scale=scale))


@pytest.mark.backends("model", "npu", "cuda")
def test_mixed_devices(backend):
    x = backend.put(X)
    message = f"varlen_softmax: cu_seqlens is on cpu, expected {x.device} like x"
    assert_raises_exactly(ValueError, message, lambda: varlen_softmax(x, SUMS, 1))


@pytest.mark.backends("model", "npu")
def test_npu_refuses_float64(form, backend):
    with pytest.raises(TypeError, match="softmax: x has dtype float64, expected"):
        backend.run(form.softmax, X.double(), form.lengths(LENGTHS), 1)


# (cu_seqlens, elements, heads, message)
BAD_IN_EITHER_WIDTH = [
    ([1, 3, 4], 5, 1, "cu_seqlens[0] is 1, expected 0"),
    ([0, 2, 1], 5, 1, "cu_seqlens[2] is 1, expected at least cu_seqlens[1] = 2"),
    ([0, 2], 5, 1, "{x} " + count(5, 4)),
    ([0, 2, 300], 5, 1, "{x} " + count(5, 88_808)),
    ([0], 5, 1, "{x} " + count(5, 0)),
    ([0, 1], 0, 1, "{x} " + count(0, 1)),
    ([0, 2**16, 2**16 + 2], 4, 1, "{x} " + count(4, 2**32 + 4)),
    ([0, 2], 4, 2**62 + 1, "{x} " + count(4, "2^63 or more")),
    ([0, 2], 0, 2**62, "{x} " + count(0, "2^63 or more")),
    (
        [*range(9000), 8998],
        9000,
        1,
        "cu_seqlens[9000] is 8998, expected at least cu_seqlens[8999] = 8999",
    ),
    # Among so many that each core checks a stretch.
    ([*range(1, 9002)], 9000, 1, "cu_seqlens[0] is 1, expected 0"),
    ([*range(9001)], 9001, 1, "{x} " + count(9001, 9000)),
    (
        [*range(2048), -5, *range(2049, 9001)],
        9000,
        1,
        "cu_seqlens[2048] is -5, expected at least cu_seqlens[2047] = 2047",
    ),
]
BAD_SUMS = pytest.mark.parametrize(
    ("sums", "elements", "heads", "message"),
    [
        *[
            (torch.tensor(s, dtype=t), *rest)
            for s, *rest in BAD_IN_EITHER_WIDTH
            for t in INDEX_TYPES
        ],
        (torch.tensor([2**32, 2]), 4, 1, "cu_seqlens[0] is 4294967296, expected 0"),
        (torch.tensor([0, 2**32 + 2]), 4, 1, "{x} " + count(4, "2^63 or more")),
        (torch.tensor([0, 2**32, 2**32 + 2]), 4, 1, "{x} " + count(4, "2^63 or more")),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)


@BAD_SUMS
def test_bad_lengths_raise(sums, elements, heads, message, checked):
    x, sums = checked.put(torch.zeros(elements)), checked.put(sums)
    for op, args, name in ((varlen_softmax, (x,), "x"), (varlen_softmax_grad, (x, x), "y")):
        expected = f"{op.__name__}: {message.format(x=name)}"
        assert_raises_exactly(ValueError, expected, partial(op, *args, sums, heads))


@pytest.mark.backends("portable", "model", "npu", "cuda")
@BAD_SUMS
def test_bad_lengths_spoil_every_result(sums, elements, heads, message, unchecked):
    x = torch.rand(elements)
    for result in (
        unchecked.run(varlen_softmax, x, sums, heads),
        unchecked.run(varlen_softmax, x.half(), sums, heads, causal=True),
        unchecked.run(varlen_softmax_grad, x, x, sums, heads),
    ):
        assert result.shape == x.shape
        assert result.isnan().all()


def test_checking_accepts_good_values(form, checked):
    Scores.random([3, 0, 8], 2).verify(checked, form)
