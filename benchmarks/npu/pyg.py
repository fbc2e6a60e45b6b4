"""Training steps of whole PyG models under `fuse()`, counted on the host model."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch_geometric import nn

import workloads
from ascend_ragged import Graph, pyg
from harness import Settings, draw
from tables import Table, judged

from .counts import CORES, npu_model


def _pna(edge_index: torch.Tensor) -> nn.PNA:
    scalers, degrees = (
        ["identity", "amplification", "attenuation"],
        edge_index[1].bincount().bincount(),
    )
    return nn.PNA(
        16, 16, 4, 8, aggregators=["mean", "min", "max", "std"], scalers=scalers, deg=degrees
    )


def run(settings: Settings) -> None:
    table = Table(
        f"A training step with a Graph: on the host model, {CORES} cores; no NPU was used",
        [
            "workload",
            "launches",
            "groupings",
            "host syncs",
            "estimated µs",
            "built-ins left out",
            "of them gathers or scatters",
            "copies, to pad, cast or split",
            "by name",
        ],
    )
    pubmed, cora = (workloads.real_edges(name, settings.data) for name in ("PubMed", "Cora"))
    rows: dict[str, tuple[Callable[[], Any], tuple[torch.Tensor, int]]] = {
        "GCN, PubMed": (partial(nn.GCN, 64, 64, 2, 8), pubmed),
        "GraphSAGE, PubMed": (partial(nn.GraphSAGE, 64, 64, 2, 8), pubmed),
        "GraphSAGE with max, PubMed": (partial(nn.GraphSAGE, 64, 64, 2, 8, aggr="max"), pubmed),
        "GIN, PubMed": (partial(nn.GIN, 64, 64, 2, 8), pubmed),
        "PNA, 4 layers, Cora": (partial(_pna, cora[0]), cora),
    }
    for layer in ("GATConv", "GATv2Conv", "TransformerConv"):
        make_model = partial(workloads.TwoLayers, getattr(nn, layer), 500, 3)
        rows[f"{layer}, 500 to 8 x 8 to 3, PubMed"] = make_model, pubmed
    for name, (make, (edge_index, nodes)) in rows.items():
        if not settings.wants_row(name):
            continue
        model, is_gat = pyg.fuse(make()).to("npu"), name.startswith("GATConv")
        is_linear = isinstance(model, nn.GCN | nn.GraphSAGE | nn.GIN)
        x, graph = draw([nodes, model.in_channels]).to("npu"), Graph(edge_index, nodes).to("npu")
        with npu_model.record() as record:
            model(x, graph).sum().backward()
        moves = [
            op
            for op in record.aten_ops
            if any(word in op for word in ("index", "gather", "scatter"))
        ]
        counts = Counter(op.removeprefix("aten::") for op in record.aten_ops)
        table.add(
            name,
            judged(record.launches, 14 if is_linear else None),
            judged(sum("survey" in launch.name for launch in record.kernels), 0),
            judged(record.host_syncs, 0),
            judged(round(record.estimated_us), 450 if is_gat else None),
            str(len(record.aten_ops)),
            judged(len(moves), 0 if is_linear else None),
            judged(counts["copy_"] + counts["cat"], 0 if is_gat else None),
            ", ".join(f"{op} {count}" for op, count in counts.most_common()),
        )
