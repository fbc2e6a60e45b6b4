"""The Ascend C kernels of edge_aggregate and edge_dot, counted on the host model."""

from functools import partial

import graphs
import numpy as np
import torch
from harness import Settings
from npu_harness import Counts, Targets
from torch import Tensor

import ascend_ragged

HEADS, DEPTH = 8, 16
TARGETS = Targets(transfers=3.2)


def _pubmed(settings: Settings) -> tuple[Tensor, Tensor, int]:
    """Sources, targets and the node count, with a self-loop a node."""
    nodes, edges = graphs.REAL_SIZES["pubmed"]
    if settings.data:
        src = torch.from_numpy(np.load(settings.data / "pubmed.npz")["edge_index"][0]).long()
    else:
        src = torch.randint(nodes, (edges,), generator=torch.Generator().manual_seed(2))
    return torch.cat([src, torch.arange(nodes)]), graphs.real("pubmed", settings.data).index, nodes


def _count(counts: Counts, name: str, src: Tensor, dst: Tensor, nodes: int) -> None:
    edges, generator = len(src), torch.Generator().manual_seed(1)
    weight = torch.randn(edges, HEADS, generator=generator).to("npu")
    query, value = (torch.randn(nodes, HEADS, DEPTH, generator=generator).to("npu") for _ in "qv")
    ids = [src.to("npu"), dst.to("npu")]
    aggregate = partial(ascend_ragged.edge_aggregate, weight, value, ids[0], ids[1], nodes)
    counts.add(f"edge_aggregate, {name}", aggregate, [value, weight, *ids], edges, TARGETS)
    dot = partial(ascend_ragged.edge_dot, query, value, *ids)
    counts.add(f"edge_dot, {name}", dot, [query, value, *ids], edges, TARGETS)


def run(settings: Settings) -> None:
    source = "the real graph" if settings.data else "a synthetic graph of the real size"
    counts = Counts(f"Edge operators, float32, {HEADS} heads of {DEPTH}, {source}", "an edge")
    src, dst, nodes = _pubmed(settings)
    hub = dst.where(torch.arange(len(dst)) % 10 == 0, nodes // 2)  # Nine edges in ten.
    # The backward pass turns the edges round, and so reads from the hub.
    workloads = {"PubMed": (src, dst), "into a hub": (src, hub), "out of a hub": (hub, src)}
    for workload, (sources, targets) in workloads.items():
        orders = {"sorted": targets.argsort(stable=True), "unsorted": torch.arange(len(targets))}
        for form, order in orders.items():
            if settings.wants_row(name := f"{form}, {workload}"):
                _count(counts, name, sources[order], targets[order], nodes)
