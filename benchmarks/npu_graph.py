"""The Ascend C kernels of graph_softmax and segment_softmax, counted on the host model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import graphs
import torch
from graphs import Grouping
from harness import Settings
from npu_harness import Counts, Targets

import ascend_ragged

HEADS = 8
UB_BYTES = 192 << 10

# Forward and backward.
TARGETS = {
    "ptr": (Targets(traffic=1.25, transfers=0.05),) * 2,
    "sorted": (Targets(traffic=1.5, transfers=0.05),) * 2,
    "unsorted": (Targets(transfers=2.2), Targets(transfers=3.2)),
}


def _hub(edges: int, nodes: int) -> Grouping:
    """Nine edges in ten go to one node."""
    index = graphs.uniform(edges, nodes).index
    return Grouping(index.where(torch.arange(edges) % 10 == 0, nodes // 2), nodes)


def _workloads(settings: Settings) -> dict[str, Callable[[], Grouping]]:
    return {
        "Cora": partial(graphs.real, "cora", settings.data),
        "PubMed": partial(graphs.real, "pubmed", settings.data),
        "Tolokers": partial(graphs.real, "tolokers", settings.data),
        "hub": partial(_hub, 200_000, 10_000),
        "1 MB": partial(graphs.uniform, 32_768, 4_096),
        "skewed": partial(graphs.skewed, 400_000, 50_000),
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


def run(settings: Settings) -> None:
    source = "real graphs" if settings.data else "synthetic graphs of the real sizes"
    counts = Counts(f"Graph softmax, float32, {HEADS} heads, {source}", "an edge")
    for workload, grouping in _workloads(settings).items():
        for form in TARGETS:
            if settings.wants_row(name := f"{form}, {workload}"):
                _count(counts, name, form, grouping())
