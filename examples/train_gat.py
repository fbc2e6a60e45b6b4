"""Trains a two-layer graph attention network made of ascend_ragged.pyg.GATConv."""

import argparse
import dataclasses
import statistics
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

import ascend_ragged
from ascend_ragged import pyg
from graph_data import BadGraphError, Dataset, karate_club, load

HEADS = 8
DROPOUT = 0.6


class GAT(nn.Module):
    """Gives each node of one graph a score for each class."""

    def __init__(self, graph: Dataset, device: torch.device | str) -> None:
        super().__init__()
        # The edges are grouped once, for both layers and every epoch.
        self.edges = ascend_ragged.Graph(graph.edge_index.to(device), len(graph.x))
        # Word counts are mostly zeros, and dropping those out too would take most of the time.
        self.x = graph.x.to_sparse()
        # A few columns do not stand in for each other, as many word counts do.
        self.input_dropout = DROPOUT if graph.x.shape[1] > HEADS else 0.0
        self.first = pyg.GATConv(graph.x.shape[1], 8, heads=HEADS, dropout=DROPOUT)
        self.second = pyg.GATConv(HEADS * 8, int(graph.y.max()) + 1, dropout=DROPOUT)
        self.to(device)

    def forward(self) -> Tensor:
        x = self.x.clone()
        functional.dropout(x.values(), self.input_dropout, self.training, inplace=True)
        if x.device != self.edges.device:  # Not every device has sparse tensors.
            x = x.to_dense().to(self.edges.device)
        x = functional.elu(self.first(x, self.edges))
        return self.second(functional.dropout(x, DROPOUT, self.training), self.edges).cpu()


def training_loss(model: GAT, graph: Dataset) -> Tensor:
    return functional.cross_entropy(model.train()()[graph.train], graph.y[graph.train])


@torch.no_grad()
def accuracy(model: GAT, graph: Dataset, nodes: Tensor) -> float:
    return float((model.eval()().argmax(1) == graph.y)[nodes].float().mean())


def train(model: GAT, graph: Dataset, epochs: int) -> None:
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


def compare_with_pyg(target: Tensor, nodes: int) -> None:
    from torch_geometric.utils import softmax as pyg_softmax

    scores = torch.randn(len(target), HEADS, requires_grad=True)
    grad = torch.randn_like(scores)

    def milliseconds(softmax: Callable[..., Tensor]) -> float:
        start = time.perf_counter()
        torch.autograd.grad(softmax(scores, target, num_nodes=nodes), scores, grad)
        return (time.perf_counter() - start) * 1e3

    pairs = [
        (milliseconds(ascend_ragged.graph_softmax), milliseconds(pyg_softmax)) for _ in range(50)
    ]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"softmax forward and backward on {list(scores.shape)}: "
        f"ascend_ragged {ours:.3f} ms, PyG {theirs:.3f} ms ({theirs / ours:.1f}x)"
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
    model = GAT(graph, options.device)
    train(model, graph, options.epochs)
    print(f"test accuracy: {accuracy(model, graph, graph.test):.1%}")
    if options.device.type == "cpu":  # `python -m ascend_ragged check --bench` times a device.
        nodes = len(graph.x)
        compare_with_pyg(torch.cat([graph.edge_index[1], torch.arange(nodes)]), nodes)


if __name__ == "__main__":
    main()
