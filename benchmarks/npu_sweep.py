"""Every operator over widths, types, orders, skew and sizes, on the host model's timeline.

Each row runs at a size of about a megabyte and at ten times that. Its floor is one launch, plus its
inputs and outputs at 1.4 TB/s. The rows furthest above their floors come first.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from bench_sampling import zipf_logits
from harness import Table
from npu_harness import BYTES_PER_US, CORES, npu_model
from torch import Tensor

import ascend_ragged

LAUNCH_US = 7.0
SCALES = (1, 10)
TYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Work:
    """`call` takes `inputs` on the device. It reads them all, unless `read_bytes` says less."""

    call: Callable[..., object]
    inputs: Sequence[Tensor]
    units: int
    read_bytes: int | None = None


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    work: Callable[[int], Work]  # From the scale.


def _ids(shape: str, edges: int) -> Tensor:
    nodes = edges // 8
    uniform = torch.randint(nodes, (edges,))
    return {
        "degree 8": uniform,
        "degree 1": torch.randperm(edges),
        "degree 500": uniform % (edges // 500),
        "skewed": (torch.rand(edges) ** 3 * nodes).long(),
        "hub": uniform.where(torch.arange(edges) % 10 == 0, nodes // 2),
        "one group": uniform * 0,
        "mostly empty": uniform * 100,
        "sparse ids": uniform * 10_007,
        "62-bit ids": uniform * (2**62 // nodes),
    }[shape]


def _graph(op: str, order: str, shape: str, heads: int, dtype: str, scale: int) -> Work:
    edges = scale * min(2**18 // heads, 2**16)
    ids, x = _ids(shape, edges), torch.randn(edges, heads).to(TYPES[dtype])
    if order == "ptr":
        ids = torch.cat([ids.new_zeros(1), ids.bincount().cumsum(0)])
    elif order == "sorted":
        ids = ids.sort().values
    return Work(
        getattr(ascend_ragged, op), [ids, x, x] if op.endswith("_grad") else [x, ids], edges
    )


def _graph_rows() -> Iterator[Row]:
    cases = [(order, "degree 8", 8, "float32") for order in ("ptr", "sorted", "unsorted")]
    cases += [("ptr", "degree 8", heads, "float32") for heads in (1, 3, 12, 64)]
    gradients = len(cases)
    cases += [("ptr", "degree 8", heads, "float32") for heads in (2, 4, 300)]
    cases += [("ptr", "degree 8", heads, "bfloat16") for heads in (1, 8, 12)]
    cases += [("unsorted", "degree 8", heads, "float16") for heads in (1, 12, 64)]
    shapes = ("degree 1", "degree 500", "skewed", "hub", "one group", "mostly empty")
    cases += [("ptr", shape, 8, "float32") for shape in shapes]
    cases += [("ptr", "hub", 1, "float32"), ("sorted", "degree 8", 1, "float32")]
    cases += [("unsorted", shape, 8, "float32") for shape in ("hub", "sparse ids", "62-bit ids")]
    for gradient, listed in ((False, cases), (True, cases[:gradients])):
        for order, shape, heads, dtype in listed:
            op = ("segment" if order == "ptr" else "graph") + "_softmax" + "_grad" * gradient
            name = f"{op}, {order}, {shape}, {heads} heads, {dtype}"
            yield Row(name, "edge", partial(_graph, op, order, shape, heads, dtype))


def _edges(op: str, order: str, shape: str, row: tuple[int, int], dtype: str, scale: int) -> Work:
    edges = scale * min(2**20 // (row[0] * row[1]), 2**14)
    dst = _ids(shape, edges)
    dst, nodes = dst.sort().values if order == "sorted" else dst, int(dst.max()) + 1
    src, value = torch.randint(nodes, (edges,)), torch.randn(nodes, *row).to(TYPES[dtype])
    if op == "edge_dot":
        return Work(ascend_ragged.edge_dot, [value, value, src, dst], edges)
    weight = torch.randn(edges, row[0]).to(value.dtype)
    aggregate = partial(ascend_ragged.edge_aggregate, num_nodes=nodes)
    return Work(aggregate, [weight, value, src, dst], edges)


def _edge_rows() -> Iterator[Row]:
    rows = ((1, 1), (8, 1), (3, 5), (8, 16), (1, 256), (8, 256))
    cases = [("sorted", "degree 8", row, "float32") for row in rows]
    cases += [("unsorted", "degree 8", (8, 16), "bfloat16"), ("sorted", "hub", (8, 16), "float32")]
    for op, (order, shape, row, dtype) in itertools.product(("edge_aggregate", "edge_dot"), cases):
        name = f"{op}, {order}, {shape}, {row[0]} heads of {row[1]}, {dtype}"
        yield Row(name, "edge", partial(_edges, op, order, shape, row, dtype))


def _packed(op: str, low: int, high: int, heads: int, dtype: str, scale: int) -> Work:
    mean_square = sum(length**2 for length in range(low, high + 1)) / (high + 1 - low)
    count = scale * min(max(round(2**19 / heads / mean_square), 1), 20_000)
    lengths = torch.randint(low, high + 1, (count,))
    sums = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]).int()
    x = torch.randn(heads * int(lengths.square().sum())).to(TYPES[dtype])
    if op == "varlen_softmax_grad":
        gradient = partial(ascend_ragged.varlen_softmax_grad, head_num=heads)
        return Work(gradient, [x, x, sums], len(x))
    if op == "fast_softmax":
        softmax = partial(ascend_ragged.fast_softmax, q_seq_len=lengths.tolist(), head_num=heads)
        return Work(softmax, [x], len(x))
    causal = partial(ascend_ragged.varlen_softmax, head_num=heads, causal=True)
    return Work(causal, [x, sums], len(x))


def _packed_rows() -> Iterator[Row]:
    cases = [(1, 8, 1, "float16"), (1, 8, 12, "float16"), (0, 1, 12, "float32")]
    cases += [(9, 32, 1, "bfloat16"), (16, 127, 12, "float16"), (500, 900, 1, "float32")]
    ops = ("fast_softmax", "varlen_softmax, causal", "varlen_softmax_grad")
    for op, (low, high, heads, dtype) in itertools.product(ops, cases):
        name = f"{op}, lengths {low}..{high}, {heads} heads, {dtype}"
        yield Row(name, "element", partial(_packed, op, low, high, heads, dtype))


def _unpad(width: int, scale: int) -> Work:
    batch = scale * 2**17 // width
    lengths = torch.randint(width + 1, (batch, 1), dtype=torch.int32)
    ids, offsets = torch.ones(batch, width, dtype=torch.int64), (width - lengths).cumsum(0).int()
    return Work(ascend_ragged.unpad, [ids, offsets, lengths.sum().view(1, 1), lengths], ids.numel())


def _padding(op: str, holes: str, width: int, row_bytes: int, scale: int) -> Work:
    batch = scale * max(min(2**21 // row_bytes, 2**17) // width, 1)
    mask = torch.arange(width) < torch.randint(width + 1, (batch, 1))
    if holes != "right-padded":
        mask = torch.rand(batch, width) < 0.5
    hidden, total = torch.ones(batch, width, row_bytes, dtype=torch.uint8), int(mask.sum())
    if op == "unpad_input":
        pack = partial(ascend_ragged.unpad_input, total_tokens=total, max_seqlen=width)
        return Work(pack, [hidden, mask], total, total * row_bytes + mask.nbytes)
    indices = mask.flatten().nonzero()[:, 0]
    if holes == "shuffled":
        indices = indices[torch.randperm(total)]
    restore = partial(ascend_ragged.pad_input, batch=batch, seqlen=width)
    return Work(restore, [hidden[mask], indices], total)


def _padding_rows() -> Iterator[Row]:
    for width in (2, 32, 4096):
        yield Row(f"unpad, rows of {width}", "id", partial(_unpad, width))
    cases = [("right-padded", 512, 2048), ("right-padded", 512, 8), ("right-padded", 8, 64)]
    cases += [("random holes", 512, row_bytes) for row_bytes in (2, 8, 100, 2048)]
    shuffled = [("shuffled", 512, row_bytes) for row_bytes in (8, 2048)]
    for op, listed in (("unpad_input", cases), ("pad_input", cases + shuffled)):
        for holes, width, row_bytes in listed:
            name = f"{op}, {holes}, {width} tokens of {row_bytes} bytes"
            yield Row(name, "token", partial(_padding, op, holes, width, row_bytes))


def _repeat(
    shape: tuple[int, ...], multiples: tuple[int, ...], dtype: str, gradient: bool, scale: int
) -> Work:
    x = torch.ones(scale * shape[0], *shape[1:], dtype=TYPES[dtype])
    out = x.repeat(multiples)
    if not gradient:
        return Work(partial(ascend_ragged.repeat, multiples=multiples), [x], out.numel())
    x = x.to("npu").requires_grad_()
    return Work(
        partial(torch.autograd.grad, ascend_ragged.repeat(x, multiples), x), [out], out.numel()
    )


def _repeat_rows() -> Iterator[Row]:
    cases = [
        ((100_000, 1), (1, 3), "float16"),
        ((10_000, 7), (2, 3), "bfloat16"),
        ((64, 2, 1, 128), (1, 1, 16, 1), "float16"),
        ((1, 50_003), (2, 2), "float32"),
        ((1, 3), (300, 300), "float32"),
        ((30, 3, 3, 3, 3, 3), (2, 2, 2, 2, 2, 2), "float32"),
    ]
    for gradient, (shape, multiples, dtype) in itertools.product((False, True), cases):
        name = f"repeat{', gradient' * gradient}, {list(shape)} by {multiples}, {dtype}"
        yield Row(name, "element", partial(_repeat, shape, multiples, dtype, gradient))


def _logits(
    op: str, shape: str, size: tuple[int, int], dtype: str, settings: dict[str, float], scale: int
) -> Work:
    rows, vocabulary = scale * size[0], size[1]
    flat = torch.randn(rows, vocabulary) / 50
    logits = zipf_logits(rows, vocabulary) if shape == "Zipf" else flat
    if shape == "flat under a peak":
        logits[:, 0] = 12
    call = partial(getattr(ascend_ragged, op), **settings)
    if op == "sample":
        call = partial(call, uniform=torch.rand(rows).to("npu"))
    return Work(call, [logits.to(TYPES[dtype])], logits.numel())


def _topp_sample(vocabulary: int, scale: int) -> Work:
    rows = 16 * scale
    sums = torch.linspace(0, 1, vocabulary).repeat(rows, 1)
    inputs = [sums, torch.full((1, 1), 0.9), torch.rand(rows)]
    return Work(ascend_ragged.topp_sample, inputs, rows, read_bytes=0)


def _sampling_rows() -> Iterator[Row]:
    top_p, top_k, large = {"top_p": 0.9}, {"top_k": 50, "top_p": 0.9}, (1, 151_936)
    cases = [
        ("sample", "Zipf", large, "float32", settings)
        for settings in ({}, {"temperature": 0.0}, {"min_p": 0.05}, top_p, top_k)
    ]
    cases += [
        ("sample", "flat", large, dtype, settings)
        for dtype, settings in (("bfloat16", top_p), ("float32", top_p), ("float32", top_k))
    ]
    cases.append(("sample", "flat under a peak", large, "float32", top_p))
    cases += [
        ("sample", "Zipf", large, "float32", {"top_k": k, "top_p": 0.9}) for k in (20_000, 70_000)
    ]
    cases += [("sample", "Zipf", size, "float16", top_p) for size in ((8, 32_000), (256, 256))]
    cases += [("filter_logits", "Zipf", large, "bfloat16", settings) for settings in (top_p, top_k)]
    for op, shape, size, dtype, settings in cases:
        given = "".join(f", {key} {value:g}" for key, value in settings.items())
        name = f"{op}, {shape} {list(size)}, {dtype}{given}"
        yield Row(name, "logit", partial(_logits, op, shape, size, dtype, settings))
    yield Row("topp_sample, [16, 32000]", "row", partial(_topp_sample, 32_000))


def rows() -> Iterator[Row]:
    families = (_graph_rows, _edge_rows, _packed_rows, _padding_rows, _repeat_rows, _sampling_rows)
    for family in families:
        yield from family()


@dataclass(frozen=True)
class Estimate:
    us: float
    over_floor: float
    ns_a_unit: float


def estimate(row: Row, scale: int) -> Estimate:
    torch.manual_seed(0)
    work = row.work(scale)
    inputs = [tensor.to("npu") for tensor in work.inputs]
    with npu_model.record(launch_us=LAUNCH_US) as record:
        result = work.call(*inputs)
    results = result if isinstance(result, tuple) else (result,)
    read = sum(tensor.nbytes for tensor in inputs) if work.read_bytes is None else work.read_bytes
    written = sum(tensor.nbytes for tensor in results if isinstance(tensor, Tensor))
    us = record.estimated_us
    return Estimate(us, us / (LAUNCH_US + (read + written) / BYTES_PER_US), 1e3 * us / work.units)


def run(pattern: str) -> None:
    """Prints the rows whose names match `pattern`. The model must be enabled."""
    wanted = [row for row in rows() if re.search(pattern, row.name, re.IGNORECASE)]
    measured = [(row, [estimate(row, scale) for scale in SCALES]) for row in wanted]
    measured.sort(key=lambda pair: -max(each.over_floor for each in pair[1]))
    width = max((len(row.name) for row in wanted), default=0)
    figures = ("over the floor", "estimated us", "ns a unit")
    table = Table(
        f"Sweep, worst first: Ascend C kernels on the host model, {CORES} cores; no NPU was used",
        ["workload".ljust(width), *(f"{what}, {n}x" for what in figures for n in SCALES), "unit"],
    )
    for row, estimates in measured:
        table.add(
            row.name.ljust(width),
            *(f"{each.over_floor:.1f}" for each in estimates),
            *(f"{each.us:.1f}" for each in estimates),
            *(f"{each.ns_a_unit:.3g}" for each in estimates),
            row.unit,
        )
