"""What GATConv and GATv2Conv share: self-loops, dropout, returned weights and the last steps."""

from collections.abc import Callable
from typing import Any

import torch
import torch_geometric
from torch import Tensor
from torch.nn import functional
from torch.torch_version import TorchVersion
from torch_geometric.utils import add_self_loops, remove_self_loops

from .._core.dropout import dropout_factors
from ..edges import edge_aggregate
from ..grouping.checks import check_graph_fits
from ..grouping.graph import Graph, plain_edges
from .attention_layer import is_plain_linear, with_history_of

# Before 2.8, PyG returns the weights for `return_attention_weights=False` too.
_FALSE_ASKS_FOR_WEIGHTS = TorchVersion(torch_geometric.__version__) < "2.8"


class AdditiveCall:
    """One call of a layer.

    PyG removes the index's loops and adds its own, which syncs. The kernels do the same with no
    sync, but keep rows for the removed loops. So where those would be seen, PyG's way is taken.
    """

    def __init__(
        self,
        layer: Any,
        x_src: Tensor,
        x_dst: Tensor,
        graph: Graph | Tensor,
        edge_attr: Tensor | None,
        wants_weights: bool | None,
    ) -> None:
        self._layer, self._x_dst, self._graph = layer, x_dst, graph
        self._edges = graph._edges if isinstance(graph, Graph) else graph
        self._loops = min(x_src.shape[0], x_dst.shape[0])
        self._kernels_add_loops = bool(layer.add_self_loops)
        self._wants_weights = bool(wants_weights) or (
            wants_weights is False and _FALSE_ASKS_FOR_WEIGHTS
        )
        projects = edge_attr is not None and layer.lin_edge is not None
        edge_attr = edge_attr if projects else None
        rows_are_seen = self._wants_weights or (projects and not is_plain_linear(layer.lin_edge))
        if layer.add_self_loops and rows_are_seen:
            if isinstance(graph, Graph):
                check_graph_fits(
                    type(layer).__name__, graph.num_nodes, x_src.shape[0], x_dst.shape[0]
                )
            self._edges, edge_attr = add_self_loops(
                *remove_self_loops(self._edges.long(), edge_attr), layer.fill_value, self._loops
            )
            self._graph, self._kernels_add_loops = self._edges, False
        elif layer.add_self_loops and edge_attr is not None:
            edge_attr = self._with_loop_features(edge_attr)
        # What to project, as `[edges, features]`.
        self.features = (
            edge_attr[:, None] if edge_attr is not None and edge_attr.dim() == 1 else edge_attr
        )

    def _with_loop_features(self, edge_attr: Tensor) -> Tensor:
        edges, nodes = plain_edges(self._edges).long(), self._loops
        is_loop = edges[0] == edges[1]
        if edge_attr.shape[0] != edges.shape[1]:
            raise ValueError(
                f"{type(self._layer).__name__}: edge_attr has {edge_attr.shape[0]} rows, "
                f"expected {edges.shape[1]}, one for each edge"
            )
        # A loop's features, such as 1 / distance, would put NaN into the projection's gradient.
        edge_attr = edge_attr.masked_fill(is_loop if edge_attr.dim() == 1 else is_loop[:, None], 0)
        if isinstance(self._layer.fill_value, str):  # It reduces a node's edges, but not its loops.
            nodes = self._x_dst.shape[0] + 1
            edges = edges.masked_fill(is_loop, nodes - 1)
        filled = add_self_loops(edges, edge_attr, self._layer.fill_value, nodes)[1]
        return filled[: edge_attr.shape[0] + self._loops]

    def run(self, attend: Callable[..., Any], messages: Tensor) -> Any:
        """`attend` is an attention function that has been given its tensors."""
        layer = self._layer
        p = layer.dropout if layer.training else 0.0
        options = {"negative_slope": layer.negative_slope, "self_loops": self._kernels_add_loops}
        if not self._wants_weights:
            mask = self._pygs_dropout_mask(p)
            return self._finish(attend(self._graph, dropout_p=p, dropout_mask=mask, **options))

        out, weights = attend(self._graph, return_weights=True, **options)
        weights = weights * dropout_factors(torch.ones_like(weights), p)
        if weights.requires_grad or p != 0:
            src, dst = plain_edges(self._edges)
            again = edge_aggregate(weights, messages, src, dst, self._x_dst.shape[0])
            out = again if p != 0 else with_history_of(again, out)
        edges = self._graph.edge_index if isinstance(self._graph, Graph) else self._edges
        return self._finish(out), (edges, weights)

    def _pygs_dropout_mask(self, p: float) -> Tensor | None:
        """PyG draws nothing for the loops that it removes. Only an eager CPU counts them freely."""
        if p == 0 or not self._kernels_add_loops:
            return None
        if not self._edges.is_cpu or torch.compiler.is_compiling():
            return None
        src, dst = plain_edges(self._edges)
        rows = functional.pad(src != dst, (0, self._loops), value=True)
        if (count := int(rows.sum())) == len(rows):
            return None
        kept = functional.dropout(torch.ones(count, self._layer.heads), p) != 0
        return kept.new_zeros((len(rows), self._layer.heads)).index_put((rows,), kept)

    def _finish(self, heads: Tensor) -> Tensor:
        layer, residual = self._layer, getattr(self._layer, "res", None)
        out = layer._join_heads(heads, residual is None and layer.bias is None)
        if residual is not None:
            out = out + residual(self._x_dst)
        return out if layer.bias is None else out + layer.bias
