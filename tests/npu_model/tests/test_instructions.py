"""The model's instructions give what the hardware is documented to give, oddities included."""

from math import inf, isnan, nan
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import npu_model

UNTOUCHED = -7
POISON = 0x7FC17FC1
NONE, RINT, FLOOR, CEIL, ROUND, TRUNC = range(6)


@pytest.fixture(scope="module")
def run():
    kernels = npu_model.KernelFile(Path(npu_model.__file__).parent / "probes" / "instructions.cpp")

    def launch(name, inputs, *scalars, dtype=None, size=None):
        out = torch.full((size or len(inputs[0]),), UNTOUCHED, dtype=dtype or inputs[0].dtype)
        out = out.to("npu")
        kernels.launch(name, *(tensor.to("npu") for tensor in inputs), out, *scalars)
        return out.cpu()

    return launch


def floats(seed, size=256):
    return torch.randn(size, generator=torch.Generator().manual_seed(seed))


def integers(seed, low, high, size=256, dtype=torch.int32):
    return torch.randint(low, high, (size,), generator=torch.Generator().manual_seed(seed)).to(
        dtype
    )


def assert_same(actual, expected):
    assert_close(actual, expected.to(actual.dtype), rtol=0, atol=0, equal_nan=True)


def assert_only(out, expected):
    """`out` starts with `expected`, and the rest was left alone."""
    assert_close(out[: len(expected)], expected.to(out.dtype), equal_nan=True)
    assert (out[len(expected) :] == UNTOUCHED).all()


ARITHMETIC = [
    *(torch.add, torch.sub, torch.mul, torch.div, torch.maximum, torch.minimum),
    lambda a, b: a + 0.5,
    lambda a, b: a * 0.5,
    lambda a, b: a.clamp(min=0.5),
    lambda a, b: a.clamp(max=0.5),
    lambda a, b: a.exp(),
    lambda a, b: a.log(),
    lambda a, b: a.abs(),
    lambda a, b: torch.arange(5.0, 261.0),
]


@pytest.mark.parametrize("op", range(len(ARITHMETIC)))
def test_arithmetic_with_nan_and_infinity(run, op):
    a, b = floats(0), floats(1)
    a[:4], b[:4] = torch.tensor([nan, 1, -inf, inf]), torch.tensor([1, nan, -inf, 2])
    assert_only(run("arithmetic", (a, b), op), ARITHMETIC[op](a.double(), b.double())[:201])


def test_bitwise_and_wrapping_integers(run):
    a, b = (integers(seed, -(2**15), 2**15, 512, torch.int16) for seed in (0, 1))
    for op, expected in enumerate([a & b, a | b, ~a, a << 3, a >> 3, a * b]):
        assert_same(run("bitwise", (a, b), op), expected)


def test_mask_bits_and_strides(run):
    a, b = floats(0), floats(1)
    expected = (a.view(8, 4, 8) - b[:64].view(8, 1, 8)).flatten()
    expected[1::2] = UNTOUCHED
    assert_same(run("strided", (a, b)), expected)


def test_accumulating_repeats(run):
    a = floats(0)
    assert_only(run("accumulate", (a,)), a.double().view(4, 64).sum(0) + UNTOUCHED)


@pytest.mark.parametrize(("dtype", "pair"), [(torch.float16, 0), (torch.bfloat16, 1)])
def test_casts_of_every_16_bit_float(run, dtype, pair):
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    for narrow in every.split(2**14):
        exact = narrow.float()
        assert_same(run("cast", (narrow,), pair + 2, NONE, 2**14, dtype=torch.float32), exact)
        midpoints = exact / 2 + exact.roll(1) / 2
        for wide in (exact, midpoints, exact * 1.0003):
            assert_same(run("cast", (wide,), pair, RINT, 2**14, dtype=dtype), wide.to(dtype))


@pytest.mark.parametrize(
    ("mode", "steps"),
    [
        (RINT, [0, 1, 0]),
        (FLOOR, [0, 0, 1]),
        (CEIL, [1, 1, 0]),
        (ROUND, [1, 1, 1]),
        (TRUNC, [0] * 3),
    ],
)
def test_directed_rounding(run, mode, steps):
    """A tie, three quarters of a step, and a negative tie; `steps` count away from zero."""
    signs = torch.tensor([1, 1, -1] + [1] * 13)
    fractions = torch.tensor([0.5, 0.75, 0.5] + [0] * 13, dtype=torch.float64)
    steps = torch.tensor(steps + [0] * 13)
    for pair, source, target, base, step in [
        (0, torch.float32, torch.float16, 1024, 1),
        (1, torch.float32, torch.bfloat16, 128, 1),
        (4, torch.float32, torch.int32, 2, 1),
        (5, torch.float32, torch.float32, 2, 1),
        (7, torch.int64, torch.float32, 2**40, 2**17),
    ]:
        values = (signs * (base + fractions * step)).to(source)
        out = run("cast", (values,), pair, mode, 16, dtype=target)
        assert_same(out, signs * (base + steps * step))


def test_integer_casts_saturate(run):
    expected = torch.tensor([2**31 - 1, -(2**31), 0, 5] * 2)
    values = torch.tensor([1e10, -inf, nan, 5] * 2)
    assert_same(run("cast", (values,), 4, RINT, 8, dtype=torch.int32), expected)
    values = torch.tensor([2**40, -(2**40), 0, 5] * 2)
    assert_same(run("cast", (values,), 6, NONE, 8, dtype=torch.int32), expected)


def test_comparisons_are_false_for_nan_and_skip_the_remainder(run):
    a, b = floats(0).round(), floats(1).round()
    b[5] = nan
    for mode, holds in enumerate([a < b, a > b, a == b, a <= b, a >= b, (a < b) | (a > b)]):
        holds[192:] = True
        assert_same(run("compare_select", (a, b), mode, 250), torch.where(holds, a, -1))


def test_reductions(run):
    a = floats(0)
    a[70] = a[80] = 9
    rows = a.double().view(4, 64)[:, :50]
    assert_only(run("reduce", (a,), 0), rows.sum(1))
    pairs = run("reduce", (a,), 1)[:8]
    assert_same(pairs[::2], rows.amax(1))
    assert_same(pairs.view(torch.int32)[1::2], rows.argmax(1))
    assert_only(run("reduce", (a,), 2), rows.amin(1))
    blocks = a.view(4, 8, 8).amax(2)
    blocks[:, 6:] = UNTOUCHED
    assert_only(run("reduce", (a,), 3), blocks.flatten())
    assert_only(run("reduce", (a,), 4), a.double()[:201].sum(0, keepdim=True))
    pair = run("reduce", (a,), 5)
    assert (pair[0], pair.view(torch.int32)[1]) == (9, 70)


@pytest.mark.parametrize("op", [1, 3, 5])
def test_maximum_reductions_propagate_nan(run, op):
    a = floats(0)
    a[3] = nan
    assert run("reduce", (a,), op)[0].isnan()


def test_broadcasts_and_gathers(run):
    a, places, blocks = integers(0, 0, 10**6), integers(1, 0, 255), integers(2, 0, 32)
    assert_only(run("rearrange", (a, a), 0), a[:32].repeat_interleave(8))
    assert_only(run("rearrange", (a, places * 4), 1), a[places + 1][:201])
    assert_only(run("rearrange", (a, blocks * 32), 2), a.view(32, 8)[blocks[:32]].flatten())
    assert_only(run("rearrange", (a, a), 5), a.view(4, 64)[:, :8].flatten())


def test_gather_mask(run):
    a, words = integers(0, 0, 10**6), integers(1, -(2**31), 2**31)
    bits = (words[:, None] >> torch.arange(32) & 1).flatten().bool()
    cases = [(3, a[1::2], 255), (4, a[:201][bits[:201]], 255), (6, a[:70:2], 128)]
    for op, expected, spoilt_end in cases:
        out = run("rearrange", (a, words), op)
        spoilt = torch.full((spoilt_end - len(expected),), POISON, dtype=torch.int32)
        assert_only(out[:-1], torch.cat([expected, spoilt]))
        assert out[-1] == len(expected)


def test_gather_wraps_at_256_repeats(run):
    a = floats(0)
    assert_only(run("long_gather", (a,), size=257 * 64), a[1].expand(64))


def test_sort_is_descending_and_stable(run):
    scores, indices = (floats(0) * 3).round() + 0, torch.arange(256, dtype=torch.int32)
    out = run("sort", (scores, indices), False)
    expected = scores[:128].sort(descending=True, stable=True)
    assert_same(out[::2], expected.values)
    assert_same(out.view(torch.int32)[1::2], expected.indices)


def test_merge_stops_when_a_list_is_exhausted(run):
    scores, indices = floats(0), torch.arange(256, dtype=torch.int32)
    out = run("sort", (scores, indices), True)
    lists = scores[:64].view(2, 32)
    taken = lists >= lists.amin(1).max()
    assert_same(out.view(torch.int32)[-2:], taken.sum(1))
    assert_only(out[:-2:2], lists[taken].sort(descending=True).values)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        pytest.param(0, [1, 2, 3, 4, 5, 6, 7, 8], id="rounded down"),
        pytest.param(1, [1, 2, 3, *[1] * 5, *[UNTOUCHED] * 8, 5, 6, 7, *[5] * 5], id="filler"),
        pytest.param(2, [9, 9, 1, 2, 3, 9, 9, 9], id="padded"),
    ],
)
def test_copies(run, op, expected):
    assert_only(run("copy_in", (torch.arange(256.0),), op), torch.tensor(expected))


@pytest.fixture
def on_950():
    yield lambda: npu_model.configure(chip="950")
    npu_model.configure()


def test_the_950_flushes_subnormals_in_exp_ln_and_div(run, on_950):
    def results():
        inputs = ((3, 1e-30, 1e10), (10, -100.0, 0.0), (11, 1e-40, 0.0), (0, 1e-40, 0.0))
        return [
            run("arithmetic", [torch.full((256,), v) for v in xy], op)[0].item()
            for op, *xy in inputs
        ]

    assert results() == pytest.approx([1e-40, 3.72e-44, -92.1, 1e-40], rel=0.02, abs=0)
    on_950()
    assert results() == pytest.approx([0, 0, -inf, 1e-40], rel=0.02, abs=0)


@pytest.mark.parametrize("op", range(3))
def test_the_950_refuses_a_count_of_zero(op, run, on_950):
    assert (run("by_chip", [floats(0)], op) == UNTOUCHED).all()
    on_950()
    with pytest.raises(RuntimeError, match="count or repeatTime of 0"):
        run("by_chip", [floats(0)], op)


def test_the_950_has_more_ub_and_no_time_estimate(run, on_950):
    with pytest.raises(RuntimeError, match="UB overflow"):
        run("by_chip", [floats(0)], 3)
    on_950()
    with npu_model.record() as record:
        run("by_chip", [floats(0)], 3)
    assert record.launches == 1
    assert isnan(record.estimated_us)


@pytest.mark.parametrize(("op", "identity"), [(4, 0), (5, -inf), (6, inf)])
def test_the_950_writes_the_result_of_a_masked_block(op, identity, run, on_950):
    assert run("by_chip", [floats(0)], op)[1:9].tolist() == [UNTOUCHED] * 8
    on_950()
    assert run("by_chip", [floats(0)], op)[1:9].tolist() == [identity] * 7 + [UNTOUCHED]


def test_the_950_gathers_16_bit_elements_from_128_kib_only(run, on_950):
    x = floats(0, 129 * 512).half()

    def gather(element):
        offsets = torch.full((256,), 2 * element, dtype=torch.int32)
        return run("far_gather", [x, offsets], size=512)[0]

    assert gather(65536) == x[65536]
    on_950()
    assert gather(65535) == x[65535]
    with pytest.raises(RuntimeError, match="offset of a 16-bit element"):
        gather(65536)
