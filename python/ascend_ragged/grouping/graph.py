"""A graph whose edges have been grouped once, for any number of layers and steps."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from .._core import torch_private
from .._core.arguments import as_size, as_tensor, wrong_type
from .checks import check_graph_fits
from .order import Grouping, group_edges

_FORMAT_VERSION = 3
_NO_TENSOR = (
    "a Graph is no tensor, so it cannot be a Data's edge_index or be batched; keep the index "
    "there, and pass Graph(data.edge_index, data.num_nodes) to the layers"
)


def plain_edges(edge_index: Tensor) -> Tensor:
    """PyG's EdgeIndex as an ordinary tensor."""
    return edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index


def trainable() -> contextlib.AbstractContextManager[Any]:
    """Autograd cannot save a tensor that was made in inference mode."""
    if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
        return contextlib.nullcontext()
    return torch.inference_mode(False)


class Graph:
    """A `[2, E]` index of sources and targets, grouped by each. Building it needs no host sync.

    It never changes, and it moves, copies and pickles as a tensor does.

    Args:
        edge_index: int32 or int64, in any order. It is copied.
        num_nodes: N, or `(M sources, N targets)`.
    """

    _edges: Tensor
    _by_target: Grouping
    _by_source: Grouping | None  # None in one that serves a single call, with no backward pass.

    def __init__(self, edge_index: Tensor, num_nodes: int | tuple[int, int]) -> None:
        counts = num_nodes if isinstance(num_nodes, (tuple, list)) else (num_nodes, num_nodes)
        if len(counts) != 2:
            raise wrong_type("Graph", "num_nodes", num_nodes, "an integer or a pair of them")
        sources, targets = (as_size("Graph", "num_nodes", count) for count in counts)
        edges = plain_edges(as_tensor("Graph", "edge_index", edge_index))
        with trainable():
            self._by_target = group_edges(edges, sources, targets, by_source=False)
            self._by_source = group_edges(edges, sources, targets, by_source=True)
            self._edges = edges.clone(memory_format=torch.contiguous_format)

    @property
    def edge_index(self) -> Tensor:
        """A copy, so that the graph cannot be changed through it."""
        return self._edges.clone()

    @property
    def num_nodes(self) -> tuple[int, int]:
        """The sources, and the targets."""
        assert self._by_source is not None
        return self._by_source.group_count(), self._by_target.group_count()

    @property
    def num_edges(self) -> int:
        return self._edges.shape[1]

    @property
    def device(self) -> torch.device:
        return self._edges.device

    @property
    def tensors(self) -> tuple[Any, ...]:
        """In the order in which operators and exported programs take them."""
        return self._edges, *self._by_target, *(self._by_source or (None, None))

    def to(self, *args: Any, **kwargs: Any) -> "Graph":
        """Takes the arguments of `Tensor.to`. A dtype is ignored, as a module's ids ignore it."""
        device, non_blocking = torch_private.device_of_to(*args, **kwargs)
        return self._map(lambda t: t.to(device=device, non_blocking=non_blocking))

    def cpu(self) -> "Graph":
        return self._map(lambda t: t.cpu())

    def cuda(self, *args: Any, **kwargs: Any) -> "Graph":
        return self._map(lambda t: t.cuda(*args, **kwargs))

    def npu(self, device: torch.device | str | int | None = None, **kwargs: Any) -> "Graph":
        if not isinstance(device, (str, torch.device)):
            device = "npu" if device is None else f"npu:{device}"
        return self.to(device, **kwargs)

    def clone(self) -> "Graph":
        return self._map(lambda t: t.clone())

    def pin_memory(self) -> "Graph":
        return self._map(lambda t: t.pin_memory())

    def share_memory_(self) -> "Graph":
        self._map(lambda t: t.share_memory_())
        return self

    def _map(self, function: Callable[[Tensor], Tensor]) -> "Graph":
        with trainable():
            return graph_of([function(tensor) for tensor in self.tensors])

    def __copy__(self) -> "Graph":
        return self

    def __deepcopy__(self, memo: Any) -> "Graph":
        return self.clone()

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _FORMAT_VERSION,
            "edge_index": self._edges,
            "num_nodes": self.num_nodes,
            "checksum": _checksum(self._edges),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "tensors" in state:  # Version 2.
            old = graph_of(state["tensors"])
            edges, counts = old._edges, old.num_nodes
        elif state["version"] != _FORMAT_VERSION:
            raise ValueError(
                f"Graph: the file has format version {state['version']}, expected at most "
                f"{_FORMAT_VERSION}; upgrade ascend-ragged"
            )
        else:
            edges, counts = state["edge_index"], state["num_nodes"]
            if _checksum(edges) not in (None, state["checksum"]):
                raise ValueError(
                    "Graph: the edges are not those that were saved; the file is damaged, or "
                    "torch.save wrote it with _use_new_zipfile_serialization=False"
                )
        Graph.__init__(self, edges, counts)

    def __getattr__(self, name: str) -> Any:
        hint = f": {_NO_TENSOR}" if not name.startswith("_") and hasattr(Tensor, name) else ""
        raise AttributeError(f"'Graph' object has no attribute {name!r}{hint}")

    def __getitem__(self, key: Any) -> Any:
        raise TypeError(f"Graph: {_NO_TENSOR}")

    def __repr__(self) -> str:
        return (
            f"Graph(num_edges={self.num_edges}, num_nodes={self.num_nodes}, device='{self.device}')"
        )


Graph.__module__ = "ascend_ragged"  # Stored files name it so, wherever this class may move.


def _checksum(edges: Tensor) -> int | None:
    """torch's legacy format fills tensors in only after unpickling, too late to group them."""
    return int(edges.sum()) if torch_private.has_values(edges) else None


def graph_of(tensors: Iterable[Any]) -> Graph:
    """The inverse of `Graph.tensors`."""
    graph = object.__new__(Graph)
    graph._edges, slots, ptr, source_slots, source_ptr = tensors
    graph._by_target = Grouping(slots, ptr)
    graph._by_source = None if source_slots is None else Grouping(source_slots, source_ptr)
    return graph


def as_graph(op: str, graph: Any, sources: int, targets: int, trains: bool = True) -> Graph:
    """A `graph` argument. A plain index is grouped for this call, by source only if it `trains`."""
    if isinstance(graph, Graph):
        if graph._by_source is not None:  # Otherwise this call has just made it.
            check_graph_fits(op, graph.num_nodes, sources, targets)
        return graph
    if not isinstance(graph, Tensor):
        check_is_no_batch(op, graph)
        raise wrong_type(op, "graph", graph, "a Graph or a [2, E] tensor")
    edges = plain_edges(graph)
    by_target = group_edges(edges, sources, targets, by_source=False)
    if not (trains and torch.is_grad_enabled()):
        return graph_of((edges, *by_target, None, None))
    return graph_of((edges, *by_target, *group_edges(edges, sources, targets, by_source=True)))


def check_is_no_batch(op: str, graph: Any) -> None:
    """PyG's Batch holds a list of what it cannot join."""
    if isinstance(graph, (list, tuple)) and graph and isinstance(graph[0], Graph):
        raise TypeError(f"{op}: got a list of Graphs, expected one: {_NO_TENSOR}")


torch_private.register_container(Graph, ["tensors"], lambda fields, _: graph_of(*fields))
torch.serialization.add_safe_globals([Graph])
