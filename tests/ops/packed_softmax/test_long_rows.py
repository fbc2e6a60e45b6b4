"""The packed softmax kernel on the host model, with tiles so small that short rows outgrow them."""

from itertools import accumulate
from pathlib import Path

import pytest
import torch

import npu_model

SOURCE = Path(__file__).parents[3] / "kernels/packed_softmax/packed_softmax.cpp"
TYPES = [torch.float32, torch.float16, torch.bfloat16]  # In the order of FloatType.
SCALE = 0.75


@pytest.fixture(scope="module")
def kernel():
    npu_model.enable()
    return npu_model.KernelFile(SOURCE)


def launch(kernel, first, second, sums, heads, tile, causal=False):
    inputs = [tensor.to("npu") for tensor in (first, first if second is None else second)]
    out = torch.empty_like(inputs[0])
    kernel.launch(
        "ragged_packed_softmax",
        blocks=5,
        first=inputs[0],
        second=inputs[1],
        out=out,
        sums=sums.to("npu"),
        elements=first.numel(),
        sequences=len(sums) - 1,
        heads=heads,
        sum_bytes=sums.element_size(),
        tile=tile,
        prescale=1.0,
        scale=SCALE,
        postscale=1.0,
        type=TYPES.index(first.dtype),
        gradient=second is not None,
        causal=causal,
    )
    return out.cpu()


def blocks(flat, lengths, heads):
    parts = flat.double().split([heads * length**2 for length in lengths])
    return [part.view(heads, n, n) for part, n in zip(parts, lengths, strict=True)]


def expected_softmax(x, lengths, heads, causal):
    results = []
    for block in blocks(x, lengths, heads):
        hidden = torch.ones(block.shape[1:], dtype=torch.bool).triu(1) & causal
        y = (SCALE * block).masked_fill(hidden, -torch.inf).softmax(-1)
        results.append(y.masked_fill(hidden, 0).flatten())
    return torch.cat(results)


def scores(lengths, heads, dtype, seed=0):
    count = heads * sum(length**2 for length in lengths)
    return (3 * torch.randn(count, generator=torch.Generator().manual_seed(seed))).to(dtype)


def running_sums(lengths, dtype=torch.int32):
    return torch.tensor([0, *accumulate(lengths)], dtype=dtype)


def assert_close(found, expected, size=None):
    info = torch.finfo(found.dtype)
    size = expected.abs() if size is None else size
    allowed = max(info.eps, 2e-5) * size + info.smallest_normal * info.eps
    assert torch.equal(found.isnan(), expected.isnan())
    assert not ((found.double() - expected).abs() > allowed).any()
    assert not found[expected == 0].any()


SHAPES = [([150, 0, 3, 65, 64], 2, 64), ([257, 128], 1, 128), ([700], 1, 640), ([100], 3, 4096)]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("lengths", "heads", "tile"), SHAPES)
def test_model_softmax_in_pieces(kernel, lengths, heads, tile, causal, dtype):
    x = scores(lengths, heads, dtype)
    rows = x[: lengths[0] ** 2].view(lengths[0], -1)
    edge = min(tile, lengths[0] - 2)
    rows[-1, :edge] = -torch.inf
    rows[-2] = -torch.inf
    rows[-3, edge + 1] = torch.inf
    rows[-4, 1] = torch.nan
    rows[-5] += 10_000
    rows[-6, edge:] = -torch.inf
    rows[0, -1] = torch.nan
    found = launch(kernel, x, None, running_sums(lengths), heads, tile, causal)
    assert_close(found, expected_softmax(x, lengths, heads, causal))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(("lengths", "heads", "tile"), SHAPES)
def test_model_softmax_gradient_in_pieces(kernel, lengths, heads, tile, dtype):
    y = expected_softmax(scores(lengths, heads, dtype), lengths, heads, False).to(dtype)
    grad = scores(lengths, heads, dtype, seed=1)
    expected, size = [], []
    for p, g in zip(blocks(y, lengths, heads), blocks(grad, lengths, heads), strict=True):
        expected.append((SCALE * p * (g - (p * g).sum(-1, keepdim=True))).flatten())
        size.append((SCALE * p * (g.abs() + (p * g).abs().sum(-1, keepdim=True))).flatten())
    found = launch(kernel, y, grad, running_sums(lengths), heads, tile)
    expected, size = torch.cat(expected), torch.cat(size)
    # Where terms cancel exactly in float64 they need not in float32.
    assert_close(found, expected.where(expected != 0, 1e-300), size)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_model_softmax_finds_its_share_of_many_sequences(kernel, dtype):
    lengths = [i % 7 if i % 11 == 0 else 0 for i in range(20_000)]
    x = scores(lengths, 2, torch.float32)
    found = launch(kernel, x, None, running_sums(lengths, dtype), 2, 64, causal=True)
    assert_close(found, expected_softmax(x, lengths, 2, True))


@pytest.mark.parametrize(
    ("dtype", "change"),
    [(torch.int32, -2), (torch.int32, -(2**31)), (torch.int64, 2**32), (torch.int64, -(2**32))],
)
@pytest.mark.parametrize("end", [71, None])
def test_model_softmax_sees_bad_sums_inside_a_group(kernel, dtype, change, end):
    """A change of -2 turns a length of 1 into -1, which has the same square."""
    lengths = [1] * 200
    sums = running_sums(lengths, dtype)
    sums[70:end] += change
    assert launch(kernel, scores(lengths, 1, torch.float16), None, sums, 1, 64).isnan().all()
