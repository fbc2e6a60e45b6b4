"""What GATConv and GATv2Conv share: self-loops, dropout, returned weights and the last steps."""

from typing import Any

import torch
import torch_geometric
from torch import Tensor
from torch.nn import functional
from torch.torch_version import TorchVersion
from torch_geometric.utils import add_self_loops, remove_self_loops

from ..attention import attend
from ..grouping.graph import Graph, plain_edges

# Before 2.8, PyG returns the weights for `return_attention_weights=False` too.
_FALSE_ASKS_FOR_WEIGHTS = TorchVersion(torch_geometric.__version__) < "2.8"


class AdditiveCall:
    """One call of a layer. The kernels skip the loops that PyG removes, which needs no sync."""

    def __init__(self, layer: Any, graph: Graph | Tensor, x_src: Tensor, x_dst: Tensor) -> None:
        self._layer, self._graph, self._x_dst = layer, graph, x_dst
        self._edges = graph.tensors[0] if isinstance(graph, Graph) else graph
        self._loops = min(x_src.shape[0], x_dst.shape[0])
        self._keep: Tensor | None = None

    def with_loop_features(self, edge_attr: Tensor) -> Tensor:
        """As `[edges, features]`, with a row for each added loop."""
        layer, edges, nodes = self._layer, plain_edges(self._edges).long(), self._loops
        if layer.add_self_loops:
            if isinstance(layer.fill_value, str):  # It reduces a node's edges, but not its loops.
                nodes = self._x_dst.shape[0] + 1
                edges = edges.masked_fill(edges[0] == edges[1], nodes - 1)
            filled = add_self_loops(edges, edge_attr, layer.fill_value, nodes)[1]
            edge_attr = filled[: edge_attr.shape[0] + self._loops]
        return edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr

    def run(self, op: str, floats: dict[str, Tensor | None], wants_weights: bool | None) -> Any:
        layer = self._layer
        wants = bool(wants_weights) or (wants_weights is False and _FALSE_ASKS_FOR_WEIGHTS)
        dropout = self._dropout if layer.training and layer.dropout != 0 else None
        loops = bool(layer.add_self_loops)
        result = attend(op, floats, self._graph, layer.negative_slope, loops, dropout, wants)
        if not wants:
            return self._finish(result)
        out, weights = result
        weights = (
            weights.clone() if self._keep is None else (weights * self._keep).to(weights.dtype)
        )
        edges = self._graph.edge_index if isinstance(self._graph, Graph) else self._graph
        if loops:
            weights = weights[self._pygs_rows()]
            edges, _ = add_self_loops(remove_self_loops(edges)[0], num_nodes=self._loops)
        return self._finish(out), (edges, weights)

    def _pygs_rows(self) -> Tensor:
        src, dst = plain_edges(self._edges)
        return functional.pad(src != dst, (0, self._loops), value=True)

    def _dropout(self, ones: Tensor) -> Tensor:
        layer = self._layer
        # To draw PyG's very mask, the loops must be counted. Only an eager CPU does that for free.
        eager_cpu = ones.device.type == "cpu" and not torch.compiler.is_compiling()
        if layer.add_self_loops and eager_cpu and not (rows := self._pygs_rows()).all():
            self._keep = ones.index_put((rows,), functional.dropout(ones[rows], layer.dropout))
        else:
            self._keep = functional.dropout(ones, layer.dropout)
        return self._keep

    def _finish(self, heads: Tensor) -> Tensor:
        layer, residual = self._layer, getattr(self._layer, "res", None)
        out = layer._join_heads(heads, residual is None and layer.bias is None)
        if residual is not None:
            out = out + residual(self._x_dst)
        return out if layer.bias is None else out + layer.bias
