"""A layer's edges during one call: grouped and normalised once, however often it propagates."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from ..edges import aggregate
from ..grouping.checks import check_graph_fits
from ..grouping.graph import Graph, as_graph, graph_of, plain_edges
from ..grouping.groups import along_rows
from .fusion import as_pygs_index
from .table import Norm


class Adjacency(NamedTuple):
    """Multiplying by it is `scale * aggregate(scale * x)`."""

    graph: Graph
    weight: Tensor | None = None
    self_loops: bool = False
    scale: Tensor | None = None

    def reduce(self, x: Tensor, reduce: str) -> Tensor:
        if (scale := self.scale) is not None:
            scale = along_rows(scale, x)
            x = (scale if self.self_loops else of_senders(scale, self.graph)) * x
        out = aggregate(x, self.graph, reduce, weight=self.weight, self_loops=self.self_loops)
        return out if scale is None else scale * out


def of_senders(rows: Tensor, graph: Graph, dim: int = 0) -> Tensor:
    """Zeros for the nodes that send no message, so that NaN in those reaches no gradient.

    PyG multiplies the messages, and so never meets such a node. We multiply the nodes.
    """
    if graph._by_source is None or not rows.requires_grad:
        return rows
    is_silent = graph._by_source.is_empty(spare_loops=graph.num_nodes[1])
    return rows.masked_fill(is_silent.view(-1, *[1] * (rows.dim() - 1 - dim % rows.dim())), 0)


class Edges:
    def __init__(self, given: Any, norm: Norm | None = None, dtype: Any = None) -> None:
        """With `norm`, the layer has left that step to us, and `dtype` is that of its input."""
        self.given, self.norm, self._dtype = given, norm, dtype
        self._graph: Graph | None = None
        self._counts: tuple[int, int] | None = None
        self._normalised: Adjacency | None = None
        self._for_pyg: tuple[Tensor, Tensor | None] | None = None

    def graph(self, layer: Any, counts: tuple[int, int], trains: bool) -> Graph:
        """From the sources to the targets. `counts` go with the rows of the index."""
        trains = trains and torch.is_grad_enabled()
        if (
            self._graph is not None
            and self._counts == counts
            and (self._graph._by_source or not trains)
        ):
            return self._graph
        given, name = self.given, type(layer).__name__
        if isinstance(given, Graph):
            check_graph_fits(name, given.num_nodes, *counts)
        if layer.flow == "source_to_target":
            graph = as_graph(name, given, *counts, trains)
        elif isinstance(given, Graph):
            edges, slots, ptr, source_slots, source_ptr = given.tensors
            graph = graph_of((edges.flip(0), source_slots, source_ptr, slots, ptr))
        else:
            graph = as_graph(name, plain_edges(given).flip(0), counts[1], counts[0], trains)
        self._graph, self._counts = graph, counts
        return graph

    def adjacency(self, graph: Graph, nodes: int, weight: Tensor | None) -> Adjacency:
        if self.norm is None:
            return Adjacency(graph, weight)
        if self._normalised is None:
            self._normalised = _normalised(graph, nodes, weight, self.norm, self._dtype)
        return self._normalised

    def for_pyg(self, layer: Any, x: Any, weight: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The index and the weights that PyG's `propagate` would have been given."""
        if self._for_pyg is None:
            index = as_pygs_index(self.given)
            if self.norm is not None:
                loops, improved = self.norm
                nodes = x.size(layer.node_dim)
                index, weight = gcn_norm(
                    index, weight, nodes, improved, loops, layer.flow, self._dtype
                )
            self._for_pyg = index, weight
        return self._for_pyg[0], weight if self.norm is None else self._for_pyg[1]


def _normalised(
    graph: Graph, nodes: int, weight: Tensor | None, norm: Norm, dtype: Any
) -> Adjacency:
    """`gcn_norm` with no sync. It scales the nodes at both ends of an edge, and not the edge."""
    loops = bool(norm.add_self_loops)
    if weight is not None:
        dtype = weight.dtype
    if weight is not None and loops:
        # A node keeps the weight of a loop that it has. Other edges write to a spare place.
        src, dst = graph._edges
        places = src.long().where(src == dst, nodes)
        filled = weight.new_full((nodes + 1,), 2.0 if norm.improved else 1.0)
        weight = torch.cat([weight, filled.scatter(0, places, weight)[:-1]])
    wide = torch.promote_types(dtype, torch.float32)
    ones = torch.ones(nodes, dtype=wide, device=graph.device)
    scale = aggregate(ones, graph, weight=weight, self_loops=loops).pow(-0.5)
    return Adjacency(graph, weight, loops, scale.masked_fill(scale == torch.inf, 0).to(dtype))
