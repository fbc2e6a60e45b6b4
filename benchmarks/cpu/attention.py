"""Whole attention layers and models, forward with backward, beside PyG's: time and peak memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from ascend_ragged import Graph, graph_attention, pyg
from harness import Call, Contest, Race, Settings, draw, measure_memory, run_races
from workloads import TwoLayers, real_edges, scenes

FEATURES, CHANNELS, HEADS = 64, 16, 8
NO_SLOWER = 0.95


class RelativeAttention(nn.Module):
    """From q, k, v and the edges' features to the summed messages, as in QCNet."""

    def __init__(self, ours: bool) -> None:
        super().__init__()
        self.ours = ours
        self.to_key, self.to_value = (nn.Linear(128, HEADS * CHANNELS, bias=False) for _ in "kv")

    def forward(self, q: Tensor, k: Tensor, v: Tensor, edges: Tensor, features: Tensor) -> Tensor:
        p = 0.1 if self.training else 0.0
        if self.ours:
            matrices: dict[str, Any] = {
                "edge_to_key": self.to_key.weight,
                "edge_to_value": self.to_value.weight,
            }
            return graph_attention(q, k, v, edges, edge_attr=features, dropout_p=p, **matrices)
        src, dst = edges
        keys = k.index_select(0, src) + self.to_key(features).view(-1, HEADS, CHANNELS)
        values = v.index_select(0, src) + self.to_value(features).view(keys.shape)
        scores = (q.index_select(0, dst) * keys).sum(2) * CHANNELS**-0.5
        weights = nn.functional.dropout(softmax(scores, dst, num_nodes=len(q)), p)
        return scatter(weights[..., None] * values, dst, dim_size=len(q))


@dataclass(frozen=True)
class Row:
    layer: str
    graph: str
    speed_up: float = NO_SLOWER  # To reach with a Graph over eager PyG,
    less_memory: float | None = None  # and how many times less memory to take.
    edge_dim: int | None = None
    model_widths: tuple[int, int] | None = None  # A two-layer model's inputs and classes.

    def __str__(self) -> str:
        return f"{self.layer}{f', edge_dim={self.edge_dim}' if self.edge_dim else ''}, {self.graph}"

    def _module(self, ours: bool) -> nn.Module:
        torch.default_generator.manual_seed(0)
        if self.graph == "scenes":
            return RelativeAttention(ours)
        layer = getattr(pyg if ours else torch_geometric.nn, self.layer)
        if self.model_widths:
            return TwoLayers(layer, *self.model_widths)
        return layer(FEATURES, CHANNELS, heads=HEADS, edge_dim=self.edge_dim)

    def edges(self, data: Path | None) -> tuple[Tensor, int]:
        return scenes() if self.graph == "scenes" else real_edges(self.graph, data)

    def step(self, kind: str, edge_index: Tensor, nodes: int) -> Call:
        """Finds the gradients of the inputs and the parameters, and returns the result."""
        dtype = torch.bfloat16 if kind == "bfloat16" else torch.float32
        has_graph, widths = kind in ("Graph", "bfloat16"), self.model_widths
        module = self._module(has_graph or kind == "edge_index").to(dtype)
        if self.graph == "scenes":
            inputs = [draw([nodes, HEADS, CHANNELS], seed=seed) for seed in range(3)]
        else:
            inputs = [draw([nodes, widths[0] if widths else FEATURES], dtype)]
        features = [draw([edge_index.shape[1], self.edge_dim])] if self.edge_dim else []
        leaves = [t.requires_grad_() for t in ([] if widths else inputs + features)]
        leaves += module.parameters()
        args = *inputs, Graph(edge_index, nodes) if has_graph else edge_index, *features
        forward: Callable[..., Tensor] = module
        if kind == "compiled":
            # So that it draws eager's dropout mask.
            forward = torch.compile(module, dynamic=False, options={"fallback_random": True})
        grad = draw([nodes, widths[1] if widths else HEADS * CHANNELS], dtype, seed=5)

        def run() -> Tensor:
            torch.default_generator.manual_seed(0)
            out = forward(*args)
            torch.autograd.grad(out, leaves, grad.view_as(out))
            return out

        return run


LAYERS = [
    Row("GATConv", "PubMed", 4, 5),
    Row("GATConv", "Tolokers", 15, 20),
    Row("GATv2Conv", "PubMed", 4, 5),
    Row("GATv2Conv", "Tolokers", 15, 20),
    Row("TransformerConv", "PubMed", 3, 3),
    Row("TransformerConv", "PubMed", 2.5, 2, edge_dim=16),
    Row("Relative positions", "scenes", 5, 3, edge_dim=128),
]
MODELS = [
    Row(layer, graph, model_widths=widths)
    for layer in ("GATConv", "GATv2Conv")
    for graph, widths in (("Cora", (1433, 7)), ("PubMed", (500, 3)), ("Tolokers", (10, 2)))
]


def _contest(
    row: Row, data: Path | None, ours: str, *peers: str, tolerance: float = 1e-4
) -> Contest:
    edges = row.edges(data)
    calls = {peer.replace("Graph", "our float32"): row.step(peer, *edges) for peer in peers}
    return Contest(row.step(ours, *edges), calls, tolerance=tolerance)


def _races(rows: list[Row], data: Path | None) -> Iterator[Race]:
    for row in rows:
        contest = partial(_contest, row, data)
        yield Race(
            f"{row}, Graph", partial(contest, "Graph", "PyG", "compiled"), {"PyG": row.speed_up}
        )
        if not row.model_widths:
            yield Race(f"{row}, edge_index", partial(contest, "edge_index", "PyG"), NO_SLOWER)
        if not (row.model_widths or row.edge_dim):
            yield Race(
                f"{row}, bfloat16", partial(contest, "bfloat16", "Graph", tolerance=0.05), NO_SLOWER
            )


def _step(row: Row, data: Path | None, kind: str) -> Call:
    row.step(kind, torch.randint(300, (2, 500)), 300)()  # Loads the code.
    return row.step(kind, *row.edges(data))


def run(settings: Settings) -> None:
    title = f"Attention layers: ({FEATURES}, {CHANNELS}, heads={HEADS}), float32, with backward"
    run_races(title, _races(LAYERS, settings.data), settings)
    title = "Two-layer models: real input widths, then 8 heads of 8, float32, with backward"
    run_races(title, _races(MODELS, settings.data), settings)
    steps = {str(row): (partial(_step, row, settings.data), row.less_memory) for row in LAYERS}
    measure_memory("Attention layers", steps, "Graph", "PyG", settings)
    halves = {
        f"{row}, bfloat16": (steps[str(row)][0], 1 / 1.1) for row in LAYERS if not row.edge_dim
    }
    measure_memory("Attention layers in bfloat16", halves, "bfloat16", "Graph", settings)
