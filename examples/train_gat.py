"""Trains a two-layer graph attention network whose attention is ascend_ragged.graph_softmax."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

import ascend_ragged
from graph_data import BadGraphError, Graph, karate_club, load

Softmax = Callable[[Tensor, Tensor, int], Tensor]  # (scores, target of each edge, node count)

HEADS = 8
DROPOUT = 0.6


class Attention(nn.Module):
    def __init__(self, inputs: int, heads: int, channels: int, softmax: Softmax) -> None:
        super().__init__()
        self.softmax = softmax
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, heads * channels)))
        self.as_source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, channels)))
        self.as_target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, channels)))
        self.bias = nn.Parameter(torch.zeros(heads * channels))

    def forward(self, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        h = (x @ self.weight).unflatten(1, self.as_source.shape)
        scores = (h * self.as_source).sum(-1).index_select(0, source)
        scores = scores + (h * self.as_target).sum(-1).index_select(0, target)
        attention = self.softmax(functional.leaky_relu(scores, 0.2), target, len(h))
        attention = functional.dropout(attention, DROPOUT, self.training)
        messages = (attention.unsqueeze(-1) * h.index_select(0, source)).flatten(1)
        return self.bias.repeat(len(h), 1).index_add(0, target, messages)


class GAT(nn.Module):
    """Gives each node of one graph a score for each class."""

    def __init__(self, graph: Graph, softmax: Softmax = ascend_ragged.graph_softmax) -> None:
        super().__init__()
        nodes, features = graph.x.shape
        self_loops = torch.arange(nodes).expand(2, nodes)
        self.source, self.target = torch.cat([graph.edge_index, self_loops], dim=1)
        # Word counts are mostly zeros, and dropping those out too would take most of the time.
        self.x = functional.normalize(graph.x, p=1).to_sparse()
        self.first = Attention(features, HEADS, 8, softmax)
        self.second = Attention(HEADS * 8, 1, int(graph.y.max()) + 1, softmax)

    def forward(self) -> Tensor:
        x = self.x.clone()
        functional.dropout(x.values(), DROPOUT, self.training, inplace=True)
        x = functional.elu(self.first(x, self.source, self.target))
        return self.second(functional.dropout(x, DROPOUT, self.training), self.source, self.target)


def training_loss(model: GAT, graph: Graph) -> Tensor:
    return functional.cross_entropy(model.train()()[graph.train], graph.y[graph.train])


@torch.no_grad()
def accuracy(model: GAT, graph: Graph, nodes: Tensor) -> float:
    return float((model.eval()().argmax(1) == graph.y)[nodes].float().mean())


def train(model: GAT, graph: Graph, epochs: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)
    for epoch in range(1, epochs + 1):
        optimizer.zero_grad()
        loss = training_loss(model, graph)
        loss.backward()
        optimizer.step()
        if epoch % 20 == 0 or epoch == epochs:
            fit = accuracy(model, graph, graph.train)
            print(f"epoch {epoch:4}  loss {loss.item():.3f}  train accuracy {fit:.1%}", flush=True)


def compare_with_pyg(target: Tensor, nodes: int) -> None:
    try:
        from torch_geometric.utils import softmax as pyg_softmax
    except ImportError:
        print("To compare times with PyG: pip install torch_geometric")
        return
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


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="an .npz with x [nodes, features], y [nodes], edge_index [2, edges] and the node ids "
        "train and test (default: the karate club that PyG ships)",
    )
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    try:
        graph = load(options.data.expanduser()) if options.data else karate_club()
    except BadGraphError as error:
        parser.error(str(error))
    except ImportError:
        parser.error("give an .npz, or get the karate club with: pip install torch_geometric")

    print(f"{graph.name}: {len(graph.x):,} nodes, {graph.edge_index.shape[1]:,} edges")
    print(f"backend: {ascend_ragged.backend(graph.x.device)}")
    torch.manual_seed(options.seed)
    model = GAT(graph)
    train(model, graph, options.epochs)
    print(f"test accuracy: {accuracy(model, graph, graph.test):.1%}")
    compare_with_pyg(model.target, len(graph.x))


if __name__ == "__main__":
    main()
