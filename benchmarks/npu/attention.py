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


def _estimate(attend: Callable[..., Tensor], src: Tensor, dst: Tensor, nodes: int) -> float:
    graph = ascend_ragged.Graph(torch.stack([src, dst]), nodes).to("npu")
    x = draw([nodes, 8, 16]).to("npu").requires_grad_()
    with npu_model.record() as record:
        attend(x, graph).sum().backward()
    return record.estimated_us


def run(settings: Settings) -> None:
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
