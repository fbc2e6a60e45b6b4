"""The Ascend C kernels of graph_softmax and segment_softmax, counted on the host model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import ascend_ragged
import workloads
from harness import Settings, draw
from tables import Table, judged
from workloads import Grouping

from .counts import CORES, Counts, Targets, npu_model

HEADS = 8
UB_BYTES = 192 << 10

# Forward and backward.
TARGETS = {
    "ptr": (Targets(traffic=1.25, transfers=0.05),) * 2,
    "sorted": (Targets(traffic=1.5, transfers=0.05),) * 2,
    "unsorted": (Targets(transfers=2.2), Targets(transfers=3.2)),
}

# An index's estimate, over that of the same groups with small random ids in random order.
MAX_UNLUCKY_RATIO = 2
# Edges and heads. With one head the grouping weighs most.
UNLUCKY_SIZES = ((50_000, 1), (50_000, 8), (1_000_000, 1))


def _hub(edges: int, nodes: int) -> Grouping:
    """Nine edges in ten go to one node."""
    index = workloads.uniform(edges, nodes).index
    return Grouping(index.where(torch.arange(edges) % 10 == 0, nodes // 2), nodes)


def _workloads(settings: Settings) -> dict[str, Callable[[], Grouping]]:
    return {
        "Cora": partial(workloads.real, "cora", settings.data),
        "PubMed": partial(workloads.real, "pubmed", settings.data),
        "Tolokers": partial(workloads.real, "tolokers", settings.data),
        "hub": partial(_hub, 200_000, 10_000),
        "1 MB": partial(workloads.uniform, 32_768, 4_096),
        "skewed": partial(workloads.skewed, 400_000, 50_000),
    }


def _with_rereads(targets: Targets, traffic: float) -> Targets:
    return replace(targets, traffic=targets.traffic and round(targets.traffic + traffic, 2))


def _count(counts: Counts, name: str, form: str, groups: Grouping) -> None:
    edges = len(groups.index)
    generator = torch.Generator().manual_seed(1)
    src, grad = (torch.randn(edges, HEADS, generator=generator).to("npu") for _ in range(2))
    src.requires_grad_()
    if form != "unsorted":
        groups = groups.as_ptr()
    if form == "ptr" and groups.ptr is not None:
        ids = groups.ptr.to("npu")
        softmax = partial(ascend_ragged.segment_softmax, src, ids)
    else:
        ids = groups.index.to("npu")
        softmax = partial(ascend_ragged.graph_softmax, src, ids, groups.num_nodes)
    forward, backward = TARGETS[form]
    # A group larger than UB may be read twice.
    sizes = groups.index.bincount()
    share = int(sizes[sizes * HEADS * 4 > UB_BYTES].sum()) / edges
    forward, backward = _with_rereads(forward, share / 2), _with_rereads(backward, share * 2 / 3)
    out = counts.add(f"{name}, forward", softmax, [src, ids], edges, forward)
    gradient = partial(torch.autograd.grad, out, src, grad)
    counts.add(f"{name}, backward", gradient, [out, grad, ids], edges, backward)


def _unlucky_ids(edges: int) -> dict[str, Callable[[], Tensor]]:
    nodes = edges // 8
    generator = torch.Generator().manual_seed(2)
    uniform, hub = workloads.uniform(edges, nodes).index, _hub(edges, nodes).index
    wide = torch.randint(2**63 - 1, (edges,), generator=generator)
    edge = torch.arange(edges)
    sample_stride = -(-edges // min(edges // 32, 64 * CORES))
    return {
        "a hub, from 2^30": lambda: hub + 2**30,
        "3 hubs, 63 bits": lambda: wide[uniform.where(edge % 4 == 0, edge % 3)],
        "multiples of 2^20": lambda: uniform << 20,
        "multiples of 2^45": lambda: uniform << 45,
        "63 bits, distinct": lambda: wide,
        "falling, from 2^62": lambda: 2**62 + (edges - edge) // 8,
        "sorted blocks": lambda: uniform.view(50, -1).sort().values.flatten(),
        f"arange % {CORES}": lambda: edge % CORES,
        f"arange % {sample_stride}": lambda: edge % sample_stride,
    }


def _with_small_random_ids(index: Tensor) -> Tensor:
    generator = torch.Generator().manual_seed(3)
    ids, groups = index.unique(return_inverse=True)
    renamed = torch.randperm(len(ids), generator=generator)[groups]
    return renamed[torch.randperm(len(index), generator=generator)]


def _estimates(index: Tensor, heads: int) -> tuple[float, float]:
    """Forward and backward, in microseconds."""
    src = torch.randn(len(index), heads, generator=torch.Generator().manual_seed(1)).to("npu")
    ids = index.to("npu")
    with npu_model.record() as forward:
        out = ascend_ragged.graph_softmax(src, ids)
    with npu_model.record() as backward:
        ascend_ragged.graph_softmax_grad(ids, out, src)
    return forward.estimated_us, backward.estimated_us


def _compare_unlucky_ids(settings: Settings) -> None:
    table = Table(
        f"Graph softmax with unlucky ids, float32, forward / backward: estimates on the host model,"
        f" {CORES} cores; no NPU was used",
        ["ids", "edges x heads", "estimated µs   ", "small random ids", "ratio".ljust(23)],
    )
    for edges, heads in UNLUCKY_SIZES:
        for name, ids in _unlucky_ids(edges).items():
            if not settings.wants_row(f"unlucky, {name}, {edges} x {heads}"):
                continue
            index = ids()
            ours, plain = _estimates(index, heads), _estimates(_with_small_random_ids(index), heads)
            ratios = [a / b for a, b in zip(ours, plain, strict=True)]
            table.add(
                name,
                f"{edges} x {heads}",
                "{:.1f} / {:.1f}".format(*ours),
                "{:.1f} / {:.1f}".format(*plain),
                " / ".join(judged(ratio, MAX_UNLUCKY_RATIO) for ratio in ratios),
            )


def _count_a_training_step(settings: Settings) -> None:
    table = Table(
        "Graph softmax with backward, 50,000 unsorted edges x 8 heads: on the host model, 40 cores;"
        " no NPU was used",
        ["workload", "groupings", "estimated µs"],
    )
    for nodes in (n for n in (2_000, 1_500_000) if settings.wants_row(f"step, {n}")):
        index = workloads.uniform(50_000, nodes).index.to("npu")
        src = draw([50_000, HEADS]).to("npu").requires_grad_()
        npu_model.enable(cores=40)
        with npu_model.record() as record:
            ascend_ragged.graph_softmax(src, index, nodes).backward(src)
        npu_model.enable(cores=CORES)
        groupings = sum("survey" in launch.name for launch in record.kernels)
        table.add(f"ids below {nodes:,}", judged(groupings, 1), judged(record.estimated_us, 100))


def run(settings: Settings) -> None:
    source = "real graphs" if settings.data else "synthetic graphs of the real sizes"
    counts = Counts(f"Graph softmax, float32, {HEADS} heads, {source}", "an edge")
    for workload, grouping in _workloads(settings).items():
        for form in TARGETS:
            if settings.wants_row(name := f"{form}, {workload}"):
                _count(counts, name, form, grouping())
    _count_a_training_step(settings)
    _compare_unlucky_ids(settings)
