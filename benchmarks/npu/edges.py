"""The Ascend C kernels of aggregate, edge_aggregate and edge_dot, counted on the host model."""

from functools import partial

import torch
from torch import Tensor

import ascend_ragged
import workloads
from harness import Settings, draw
from tables import Table, judged

from .counts import CORES, MAX_BUSY_RATIO, Counts, Targets, npu_model

HEADS, DEPTH = 8, 16
TARGETS = Targets(transfers=3.2)


def _pubmed(settings: Settings) -> tuple[Tensor, Tensor, int]:
    """Sources, targets and the node count, with a self-loop a node."""
    edge_index, nodes = workloads.real_edges("pubmed", settings.data)
    src, dst = torch.cat([edge_index, torch.arange(nodes).expand(2, -1)], 1)
    return src, dst, nodes


def _count(counts: Counts, name: str, src: Tensor, dst: Tensor, nodes: int) -> None:
    edges, generator = len(src), torch.Generator().manual_seed(1)
    weight = torch.randn(edges, HEADS, generator=generator).to("npu")
    query, value = (torch.randn(nodes, HEADS, DEPTH, generator=generator).to("npu") for _ in "qv")
    ids = [src.to("npu"), dst.to("npu")]
    aggregate = partial(ascend_ragged.edge_aggregate, weight, value, ids[0], ids[1], nodes)
    counts.add(f"edge_aggregate, {name}", aggregate, [value, weight, *ids], edges, TARGETS)
    dot = partial(ascend_ragged.edge_dot, query, value, *ids)
    counts.add(f"edge_dot, {name}", dot, [query, value, *ids], edges, TARGETS)


def _estimates(src: Tensor, dst: Tensor, nodes: int, heads: int, depth: int) -> list[float]:
    """Of each operator, forward with backward, in microseconds."""
    weight = torch.ones(len(src), heads).to("npu").requires_grad_()
    query, value = (torch.ones(nodes, heads, depth).to("npu").requires_grad_() for _ in "qv")
    ids = src.to("npu"), dst.to("npu")
    with npu_model.record() as aggregate:
        out = ascend_ragged.edge_aggregate(weight, value, *ids, nodes)
        torch.autograd.grad(out, (weight, value), query)
    with npu_model.record() as dot:
        torch.autograd.grad(ascend_ragged.edge_dot(query, value, *ids), (query, value), weight)
    return [aggregate.estimated_us, dot.estimated_us]


def _compare_busy_sources(settings: Settings) -> None:
    table = Table(
        "Edge operators with busy sources, float32, with backward, edge_aggregate / edge_dot: "
        f"estimates on the host model, {CORES} cores; no NPU was used",
        ["sources", "heads x depth", "estimated µs   ", "over uniform".ljust(23)],
    )
    edges, nodes = 100_000, 20_000
    dst = workloads.uniform(edges, nodes).index
    for heads, depth in ((HEADS, DEPTH), (8, 2), (1, 3)):
        if not settings.wants_row(f"busy, {heads} x {depth}"):
            continue
        sources = workloads.busy_sources(edges, nodes)
        plain = _estimates(sources.pop("uniform"), dst, nodes, heads, depth)
        for name, src in sources.items():
            ours = _estimates(src, dst, nodes, heads, depth)
            ratios = [a / b for a, b in zip(ours, plain, strict=True)]
            table.add(
                name,
                f"{heads} x {depth}",
                "{:.1f} / {:.1f}".format(*ours),
                " / ".join(judged(ratio, MAX_BUSY_RATIO) for ratio in ratios),
            )


def _count_aggregate(settings: Settings) -> None:
    table = Table(
        f"aggregate with a Graph, float32, 64 columns: estimates on the host model, {CORES} cores; "
        "no NPU was used",
        [
            "workload",
            "transfers an edge",
            "estimated µs",
            "with backward",
            "launches",
            "over uniform",
        ],
    )

    def row(name: str, index: Tensor, nodes: int, reduce: str, uniform_us: float = 0) -> float:
        graph = ascend_ragged.Graph(index, nodes).to("npu")
        x = draw([nodes, 64]).to("npu").requires_grad_()
        with npu_model.record() as forward:
            out = ascend_ragged.aggregate(x, graph, reduce)
        with npu_model.record() as backward:
            torch.autograd.grad(out, x, out)
        both_us, has_targets = forward.estimated_us + backward.estimated_us, name == "sum, PubMed"
        table.add(
            name,
            judged(forward.transfers / index.shape[1], 1 if has_targets else None),
            judged(forward.estimated_us, 50 if has_targets else None),
            f"{both_us:.1f}",
            f"{forward.launches} + {backward.launches}",
            judged(both_us / uniform_us, MAX_BUSY_RATIO) if uniform_us else "",
        )
        return both_us

    edges, nodes = 100_000, 20_000
    dst = workloads.uniform(edges, nodes).index
    for reduce in ("sum", "mean", "max"):
        if settings.wants_row(name := f"{reduce}, PubMed"):
            row(name, *workloads.real_edges("pubmed", settings.data), reduce)
        if reduce != "mean" and settings.wants_row(f"{reduce}, busy"):
            uniform_us = 0.0
            for name, src in workloads.busy_sources(edges, nodes).items():
                both_us = row(
                    f"{reduce}, {name}", torch.stack([src, dst]), nodes, reduce, uniform_us
                )
                uniform_us = uniform_us or both_us


def run(settings: Settings) -> None:
    source = "the real graph" if settings.data else "a synthetic graph of the real size"
    counts = Counts(f"Edge operators, float32, {HEADS} heads of {DEPTH}, {source}", "an edge")
    src, dst, nodes = _pubmed(settings)
    hub = dst.where(torch.arange(len(dst)) % 10 == 0, nodes // 2)  # Nine edges in ten.
    # The backward pass turns the edges round, and so reads from the hub.
    shapes = {"PubMed": (src, dst), "into a hub": (src, hub), "out of a hub": (hub, src)}
    for workload, (sources, targets) in shapes.items():
        orders = {"sorted": targets.argsort(stable=True), "unsorted": torch.arange(len(targets))}
        for form, order in orders.items():
            if settings.wants_row(name := f"{form}, {workload}"):
                _count(counts, name, sources[order], targets[order], nodes)
    _compare_busy_sources(settings)
    _count_aggregate(settings)
