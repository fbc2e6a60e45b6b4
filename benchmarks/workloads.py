"""The graphs, models, lengths and logits that the benchmarks run on."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ascend_ragged import sample, sample_with_logprobs

# Nodes, and edges without self-loops.
REAL_SIZES = {"cora": (2_708, 10_556), "pubmed": (19_717, 88_648), "tolokers": (11_758, 1_038_000)}
LONG_LENGTHS = [903, 1692, 719, 140, 401, 823]
VOCABULARY = 151_936
TOP_K, TOP_P = 50, 0.9


@dataclass(frozen=True)
class Grouping:
    """Edges grouped by `index`, or by `ptr` where that is given."""

    index: Tensor
    num_nodes: int | None
    ptr: Tensor | None = None

    def as_ptr(self) -> "Grouping":
        degrees = torch.bincount(self.index, minlength=self.num_nodes or 0)
        ptr = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
        return Grouping(self.index.sort().values, self.num_nodes, ptr)


def _seeded() -> torch.Generator:
    return torch.Generator().manual_seed(0)


def real(name: str, data: Path | None) -> Grouping:
    """Each edge's target, then a self-loop a node. Without `data`, a random graph of that size."""
    edge_index, nodes = real_edges(name, data)
    return Grouping(torch.cat([edge_index[1], torch.arange(nodes)]), nodes)


def uniform(edges: int, nodes: int) -> Grouping:
    return Grouping(torch.randint(nodes, (edges,), generator=_seeded()), nodes)


def sorted_without_count(edges: int, nodes: int) -> Grouping:
    return Grouping(uniform(edges, nodes).index.sort().values, None)


def skewed(edges: int, nodes: int) -> Grouping:
    return Grouping((torch.rand(edges, generator=_seeded()) ** 3 * nodes).long(), nodes)


def real_edges(name: str, data: Path | None) -> tuple[Tensor, int]:
    """The `[2, E]` index without self-loops, and the node count."""
    nodes, edges = REAL_SIZES[name.lower()]
    if data:
        return torch.from_numpy(np.load(data / f"{name.lower()}.npz")["edge_index"]).long(), nodes
    generator = _seeded()
    targets = (torch.rand(edges, generator=generator) ** 2 * nodes).long()
    return torch.stack([torch.randint(nodes, (edges,), generator=generator), targets]), nodes


def uniform_edges(nodes: int, degree: float) -> tuple[Tensor, int]:
    return torch.randint(nodes, (2, int(nodes * degree)), generator=_seeded()), nodes


def molecules(count: int, atoms: int = 24) -> tuple[Tensor, int]:
    """A batch of rings, each with one more bond across it."""
    first = torch.arange(count * atoms)
    ring = torch.stack([first, first - first % atoms + (first + 1) % atoms])
    bonds = torch.cat([ring, torch.stack([first[::atoms], first[atoms // 2 :: atoms]])], 1)
    return torch.cat([bonds, bonds.flip(0)], 1), count * atoms


def busy_sources(edges: int, nodes: int) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(3)
    uniform = torch.randint(nodes, (edges,), generator=generator)
    odds = torch.arange(1.0, nodes + 1) ** -1.1
    ranks = torch.multinomial(odds, edges, replacement=True, generator=generator)
    edge = torch.arange(edges)
    return {
        "uniform": uniform,
        "Zipf(1.1)": ranks,
        "Zipf(1.1), scattered": torch.randperm(nodes, generator=generator)[ranks],
        "a virtual node": uniform.where(edge % 2 == 0, nodes - 1),
        "two hubs": edge % 2 * (nodes // 2),
    }


def scenes(nodes: int = 5_000, size: int = 50, degree: int = 30) -> tuple[Tensor, int]:
    """Each node has edges from `degree` others in its own scene."""
    chosen = torch.rand(nodes, size, generator=_seeded()).argsort(1)[:, :degree]
    dst = torch.arange(nodes).repeat_interleave(degree)
    return torch.stack([dst // size * size + chosen.flatten(), dst]), nodes


class TwoLayers(torch.nn.Module):
    def __init__(self, layer: type[torch.nn.Module], features: int, classes: int) -> None:
        super().__init__()
        self.in_channels = features
        self.first, self.second = layer(features, 8, heads=8), layer(64, classes)

    def forward(self, x: Tensor, edges: object) -> Tensor:
        return self.second(torch.nn.functional.elu(self.first(x, edges)), edges)


def random_lengths(count: int, least: int, most: int) -> Tensor:
    return torch.randint(least, most + 1, (count,), generator=_seeded())


def zipf_logits(rows: int, vocabulary: int = VOCABULARY) -> Tensor:
    """Each row is Zipf(1.1) in an order of its own."""
    generator = _seeded()
    ranked = -1.1 * torch.arange(1.0, vocabulary + 1).log()
    orders = [torch.randperm(vocabulary, generator=generator) for _ in range(rows)]
    return ranked[torch.stack(orders)]


def _mixed_k(rows: int) -> dict[str, Tensor]:
    """A different k for each row, from 1 to the whole vocabulary."""
    return {
        "even steps": torch.linspace(1, VOCABULARY, rows).round().long(),
        "even ratios": torch.logspace(0, 1, rows, base=VOCABULARY).round().long(),
    }


def sampling_extras(rows: int, device: str) -> dict[str, partial[Any]]:
    """Calls that should cost little more than top-p alone. They take the logits."""
    calls: dict[str, partial[Any]] = {}
    for spacing, k in _mixed_k(rows).items() if rows > 1 else ():
        calls[f"mixed k in {spacing}"] = partial(sample, top_k=k.to(device))
        calls[f"mixed k in {spacing}, top-p"] = partial(sample, top_k=k.to(device), top_p=TOP_P)
    for name, raw in (("top_n=5", False), ("top_n=5, raw", True)):
        calls[name] = partial(sample_with_logprobs, top_n=5, raw=raw, top_p=TOP_P)
    calls["keep_ties"] = partial(sample, top_k=TOP_K, top_p=TOP_P, keep_ties=True)
    calls["min_p_first"] = partial(sample, top_p=TOP_P, min_p=1e-4, min_p_first=True)
    return calls
