"""A graph whose edges have been grouped once, for any number of layers and steps."""

from collections.abc import Iterable

import torch
from torch import Tensor

from .._core import torch_private
from .._core.arguments import as_size, as_tensor, wrong_type
from .order import order_edges


def plain_edges(edge_index: Tensor) -> Tensor:
    """PyG's EdgeIndex as an ordinary tensor."""
    return edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index


class Graph:
    """A `[2, E]` index of sources and targets, grouped by each. Building it needs no host sync.

    Args:
        edge_index: int32 or int64, in any order. It is copied.
        num_nodes: N, or `(M sources, N targets)`.
    """

    # The index, then the slots and the boundaries by target, then those by source.
    tensors: tuple[Tensor, ...]

    def __init__(self, edge_index: Tensor, num_nodes: int | tuple[int, int]) -> None:
        counts = num_nodes if isinstance(num_nodes, (tuple, list)) else (num_nodes, num_nodes)
        if len(counts) != 2:
            raise wrong_type("Graph", "num_nodes", num_nodes, "an integer or a pair of them")
        sources, targets = (as_size("Graph", "num_nodes", count) for count in counts)
        edges = plain_edges(as_tensor("Graph", "edge_index", edge_index))
        by_target = order_edges(edges, sources, targets, False)
        copy = edges.clone(memory_format=torch.contiguous_format)
        self.tensors = (copy, *by_target, *order_edges(edges, sources, targets, True))

    @property
    def edge_index(self) -> Tensor:
        """A copy, so that the graph cannot be changed through it."""
        return self.tensors[0].clone()

    @property
    def num_nodes(self) -> tuple[int, int]:
        """The sources, and the targets."""
        return self.tensors[4].shape[0] - 1, self.tensors[2].shape[0] - 1

    @property
    def num_edges(self) -> int:
        return self.tensors[0].shape[1]

    @property
    def device(self) -> torch.device:
        return self.tensors[0].device

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Graph":
        return _graph_of(t.to(device=device, non_blocking=non_blocking) for t in self.tensors)

    def __repr__(self) -> str:
        return (
            f"Graph(num_edges={self.num_edges}, num_nodes={self.num_nodes}, device='{self.device}')"
        )


Graph.__module__ = "ascend_ragged"  # Stored files name it so, wherever this class may move.


def _graph_of(tensors: Iterable[Tensor]) -> Graph:
    graph = object.__new__(Graph)
    graph.tensors = tuple(tensors)
    return graph


torch_private.register_container(Graph, ["tensors"], lambda fields, _: _graph_of(*fields))
torch.serialization.add_safe_globals([Graph])
