"""The Ascend C kernels of attention, counted on the host model."""

from collections.abc import Callable

import torch
from torch import Tensor

import ascend_ragged
import workloads
from harness import Settings, draw
from tables import Table, judged

from .counts import CORES, MAX_BUSY_RATIO, npu_model

NO_NPU = f"our kernels on the host model, {CORES} cores; no NPU was used"


def _count_steps(settings: Settings) -> None:
    table = Table(
        f"A training step of a two-layer model (500 to 8 x 8 to 3) on PubMed: {NO_NPU}",
        ["workload", "launches", "groupings", "host syncs", "estimated µs"],
    )
    edge_index, nodes = workloads.real_edges("PubMed", settings.data)
    rows = [  # With the most launches, groupings and microseconds.
        ("GATConv", "Graph", 20, 0, 700),
        ("GATConv", "edge_index", None, 4, None),
        ("GATv2Conv", "Graph", None, 0, None),
        ("TransformerConv", "Graph", None, 0, None),
    ]
    for layer, form, launches, groupings, time in rows:
        if not settings.wants_row(name := f"{layer}, {form}"):
            continue
        model = workloads.TwoLayers(getattr(ascend_ragged.pyg, layer), 500, 3).to("npu")
        x, index = draw([nodes, 500]).to("npu"), edge_index.to("npu")
        graph = ascend_ragged.Graph(index, nodes) if form == "Graph" else index
        with npu_model.record() as record:
            model(x, graph).sum().backward()
        table.add(
            name,
            judged(record.launches, launches),
            judged(sum("survey" in launch.name for launch in record.kernels), groupings),
            judged(record.host_syncs, 0),
            judged(round(record.estimated_us), time),
        )


def _estimate(attend: Callable[..., Tensor], src: Tensor, dst: Tensor, nodes: int) -> float:
    graph = ascend_ragged.Graph(torch.stack([src, dst]), nodes).to("npu")
    x = draw([nodes, 8, 16]).to("npu").requires_grad_()
    with npu_model.record() as record:
        attend(x, graph).sum().backward()
    return record.estimated_us


def _compare_busy_sources(settings: Settings) -> None:
    table = Table(
        f"Attention with busy sources, 8 heads of 16, with backward: {NO_NPU}",
        ["workload", "estimated µs", "over uniform"],
    )
    functions = {
        "gat_attention": lambda x, g: ascend_ragged.gat_attention(x[..., 0], x[..., 1], x, g),
        "gatv2_attention": lambda x, g: ascend_ragged.gatv2_attention(x, x, x[0], g),
        "graph_attention": lambda x, g: ascend_ragged.graph_attention(x, x, x, g),
    }
    edges, nodes = 100_000, 20_000
    dst = workloads.uniform(edges, nodes).index
    for function, attend in functions.items():
        if settings.wants_row(f"busy, {function}"):
            sources = workloads.busy_sources(edges, nodes)
            times = {name: _estimate(attend, src, dst, nodes) for name, src in sources.items()}
            for name, time in times.items():
                ratio = "" if name == "uniform" else judged(time / times["uniform"], MAX_BUSY_RATIO)
                table.add(f"{function}, {name}", f"{time:.0f}", ratio)


def run(settings: Settings) -> None:
    _count_steps(settings)
    _compare_busy_sources(settings)
