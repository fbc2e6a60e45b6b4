"""Dot-product attention on a graph without a tensor of per-edge features."""

from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor

from ..attention import graph_attention
from ..grouping import Graph
from .fusion import FusedLayer, is_plain_linear


class TransformerConv(FusedLayer, torch_geometric.nn.TransformerConv):
    """`torch_geometric.nn.TransformerConv`, with its arguments, results and state dict."""

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        if not (self._projects(edge_attr) and self._fuses(x_src, x_dst, edge_index, edge_attr)):
            return self._pyg_forward(x, edge_index, edge_attr, return_attention_weights)

        query = self._by_head(self.lin_query(x_dst), x_dst)
        key = self._by_head(self.lin_key(x_src), x_src)
        value = self._by_head(self.lin_value(x_src), x_src)
        # Under autocast, the projection that this stands for would have the query's type too.
        matrix = None if edge_attr is None else self.lin_edge.weight.to(query.dtype)
        # PyG returns the weights from before dropout, and for False as for True.
        wants_weights = isinstance(return_attention_weights, bool)
        result = graph_attention(
            query,
            key,
            value,
            edge_index,
            edge_attr=None if edge_attr is None else edge_attr.to(query.dtype),
            edge_to_key=matrix,
            edge_to_value=matrix,
            dropout_p=self.dropout if self.training else 0.0,
            return_weights=wants_weights,
        )
        out = self._join_heads(result[0] if wants_weights else result, not self.root_weight)
        if self.root_weight:
            out = self._with_root(out, self.lin_skip(x_dst))
        if not wants_weights:
            return out
        edges = edge_index.edge_index if isinstance(edge_index, Graph) else edge_index
        return out, (edges, result[1].clone())

    def _projects(self, edge_attr: Any) -> bool:
        """Whether there are no edge features, or just a matrix to apply to them."""
        if edge_attr is None or self.lin_edge is None:
            return edge_attr is None and self.lin_edge is None
        return (
            isinstance(edge_attr, Tensor)
            and edge_attr.dim() == 2
            and is_plain_linear(self.lin_edge)
        )

    def _with_root(self, out: Tensor, root: Tensor) -> Tensor:
        if self.lin_beta is None:
            return out + root
        gate = self.lin_beta(torch.cat([out, root, out - root], 1)).sigmoid()
        return out + gate * (root - out)


FusedTransformerConv = TransformerConv  # The name in pickles of format version 1.
