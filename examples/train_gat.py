"""Trains a two-layer GAT, GCN or GraphSAGE, made of PyG's layers and fused by ascend_ragged."""

import argparse
import copy
import dataclasses
import statistics
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import ascend_ragged
from ascend_ragged import pyg
from graph_data import BadGraphError, Dataset, karate_club, load

HEADS, WIDTH = 8, 64
DROPOUT = 0.6


class TwoLayers(nn.Module):
    """Gives each node of one graph a score for each class."""

    takes_sparse_features = True

    def __init__(self, graph: Dataset, device: torch.device | str) -> None:
        super().__init__()
        self.first, self.second = self.layers(graph.x.shape[1], int(graph.y.max()) + 1)
        pyg.fuse(self).to(device)
        # The edges are grouped once, for both layers and every epoch.
        self.edges: Any = ascend_ragged.Graph(graph.edge_index.to(device), len(graph.x))
        # Word counts are mostly zeros, and dropping those out too would take most of the time.
        self.x = graph.x.to_sparse()
        # A few columns do not stand in for each other, as many word counts do.
        self.input_dropout = DROPOUT if graph.x.shape[1] > HEADS else 0.0

    def layers(self, features: int, classes: int) -> tuple[nn.Module, nn.Module]:
        raise NotImplementedError

    def forward(self) -> Tensor:
        x = self.x.clone()
        functional.dropout(x.values(), self.input_dropout, self.training, inplace=True)
        if x.device != self.edges.device or not self.takes_sparse_features:
            x = x.to_dense().to(self.edges.device)  # Not every device has sparse tensors.
        x = functional.elu(self.first(x, self.edges))
        return self.second(functional.dropout(x, DROPOUT, self.training), self.edges).cpu()


class GAT(TwoLayers):
    def layers(self, features: int, classes: int) -> tuple[nn.Module, nn.Module]:
        from torch_geometric.nn import GATConv

        first = GATConv(features, WIDTH // HEADS, heads=HEADS, dropout=DROPOUT)
        return first, GATConv(WIDTH, classes, dropout=DROPOUT)


class GCN(TwoLayers):
    def layers(self, features: int, classes: int) -> tuple[nn.Module, nn.Module]:
        from torch_geometric.nn import GCNConv

        return GCNConv(features, WIDTH), GCNConv(WIDTH, classes)


class GraphSAGE(TwoLayers):
    takes_sparse_features = False  # It sums the neighbours' features before it projects them.

    def layers(self, features: int, classes: int) -> tuple[nn.Module, nn.Module]:
        from torch_geometric.nn import SAGEConv

        return SAGEConv(features, WIDTH), SAGEConv(WIDTH, classes)


MODELS = {"gat": GAT, "gcn": GCN, "sage": GraphSAGE}


def training_loss(model: TwoLayers, graph: Dataset) -> Tensor:
    return functional.cross_entropy(model.train()()[graph.train], graph.y[graph.train])


@torch.no_grad()
def accuracy(model: TwoLayers, graph: Dataset, nodes: Tensor) -> float:
    return float((model.eval()().argmax(1) == graph.y)[nodes].float().mean())


def train(model: TwoLayers, graph: Dataset, epochs: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)
    for epoch in range(1, epochs + 1):
        optimizer.zero_grad()
        loss = training_loss(model, graph)
        if not loss.isfinite():
            raise SystemExit(f"the loss is {loss.item()} in epoch {epoch}; scale the features down")
        loss.backward()
        optimizer.step()
        if epoch % max(epochs // 10, 1) == 0 or epoch == epochs:
            fit = accuracy(model, graph, graph.train)
            print(f"epoch {epoch:4}  loss {loss.item():.4f}  train accuracy {fit:.1%}", flush=True)


def compare_with_pyg(fused: TwoLayers, graph: Dataset) -> None:
    plain = pyg.unfuse(copy.deepcopy(fused))
    plain.edges = graph.edge_index.long().to(fused.edges.device)

    def milliseconds(model: TwoLayers) -> float:
        start = time.perf_counter()
        gradients = torch.autograd.grad(training_loss(model, graph), list(model.parameters()))
        gradients[0].cpu()  # Waits for the device.
        return (time.perf_counter() - start) * 1e3

    pairs = [(milliseconds(fused), milliseconds(plain)) for _ in range(15)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"a training step: ascend_ragged {ours:.2f} ms, PyG {theirs:.2f} ms ({theirs / ours:.1f}x)"
    )


def usable_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cure = " It needs torch_npu and CANN." if name.startswith("npu") else ""
        raise argparse.ArgumentTypeError(f"cannot use {name!r}.{cure} {error}") from error


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="an .npz with x [nodes, features], y [nodes], edge_index [2, edges] and, as "
        "node ids or masks, train and test (default: the karate club that PyG ships)",
    )
    parser.add_argument("--model", choices=MODELS, default="gat")
    parser.add_argument("--device", type=usable_device, default="cpu", help="such as npu")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--normalise", action="store_true", help="scale each row of x to sum to 1")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if find_spec("torch_geometric") is None:
        parser.error("the layers need PyG: pip install torch_geometric")
    try:
        graph = load(options.data.expanduser()) if options.data else karate_club()
    except BadGraphError as error:
        parser.error(str(error))

    if options.normalise:
        graph = dataclasses.replace(graph, x=functional.normalize(graph.x, p=1))
    print(f"{graph.name}: {len(graph.x):,} nodes, {graph.edge_index.shape[1]:,} edges")
    print(f"backend: {ascend_ragged.backend(options.device)}")
    torch.manual_seed(options.seed)
    model = MODELS[options.model](graph, options.device)
    train(model, graph, options.epochs)
    print(f"test accuracy: {accuracy(model, graph, graph.test):.1%}")
    compare_with_pyg(model, graph)


if __name__ == "__main__":
    main()
