"""The graphs that the benchmarks run on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

# Nodes, and edges without self-loops.
REAL_SIZES = {"cora": (2_708, 10_556), "pubmed": (19_717, 88_648), "tolokers": (11_758, 1_038_000)}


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
    nodes, edges = REAL_SIZES[name]
    if data:
        targets = torch.from_numpy(np.load(data / f"{name}.npz")["edge_index"][1]).long()
    else:
        targets = (torch.rand(edges, generator=_seeded()) ** 2 * nodes).long()
    return Grouping(torch.cat([targets, torch.arange(nodes)]), nodes)


def uniform(edges: int, nodes: int) -> Grouping:
    return Grouping(torch.randint(nodes, (edges,), generator=_seeded()), nodes)


def sorted_without_count(edges: int, nodes: int) -> Grouping:
    return Grouping(uniform(edges, nodes).index.sort().values, None)


def skewed(edges: int, nodes: int) -> Grouping:
    return Grouping((torch.rand(edges, generator=_seeded()) ** 3 * nodes).long(), nodes)
