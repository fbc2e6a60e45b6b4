"""Dot-product attention on a graph without a tensor of per-edge features."""

from functools import partial
from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor

from .._core.dropout import dropout_factors
from .._core.errors import with_peers_errors
from .._core.precision import softmax_type
from ..attention import graph_attention
from ..edges import edge_aggregate
from ..grouping.graph import Graph, plain_edges
from .attention_layer import AttentionLayer, is_plain_linear, with_history_of


class TransformerConv(AttentionLayer, torch_geometric.nn.TransformerConv):
    """`torch_geometric.nn.TransformerConv`, with its arguments, results and state dict."""

    _fewest_weights = 1000

    @with_peers_errors
    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        # PyG returns the weights from before dropout, and for False as for True.
        wants_weights = isinstance(return_attention_weights, bool)
        projects = self._projects(edge_attr, wants_weights)
        if not (projects and self._fuses(x_src, x_dst, edge_index, edge_attr)):
            return self._pyg_forward(x, edge_index, edge_attr, return_attention_weights)

        query = self._by_head(self.lin_query(x_dst), x_dst)
        key = self._by_head(self.lin_key(x_src), x_src)
        value = self._by_head(self.lin_value(x_src), x_src)
        p = self.dropout if self.training else 0.0
        matrix = self.lin_edge
        if edge_attr is not None and is_plain_linear(matrix):
            # Under autocast, the projection that this stands for would have the query's type.
            matrix, edge_attr = matrix.weight.to(query.dtype), edge_attr.to(query.dtype)
        features: dict[str, Any] = {
            "edge_attr": edge_attr,
            "edge_to_key": matrix,
            "edge_to_value": matrix,
        }
        attend: Any = partial(graph_attention, query, key, value, **features)
        dtype = softmax_type(query)
        if not wants_weights:
            return self._finish(attend(edge_index, dropout_p=p).to(dtype), x_dst)

        out, weights = (result.to(dtype) for result in attend(edge_index, return_weights=True))
        edges = edge_index.edge_index if isinstance(edge_index, Graph) else edge_index
        if weights.requires_grad or p != 0:
            src, dst = plain_edges(edges)
            dropped = weights * dropout_factors(torch.ones_like(weights), p)
            again = edge_aggregate(dropped, value, src, dst, out.shape[0])
            if edge_attr is not None:
                of_edges = self._by_head(self.lin_edge(edge_attr), edge_attr)
                own_rows = torch.arange(src.shape[0], device=src.device)
                again = again + edge_aggregate(dropped, of_edges, own_rows, dst, out.shape[0])
            out = again if p != 0 else with_history_of(again, out)
        return self._finish(out, x_dst), (edges, weights)

    def _projects(self, edge_attr: Any, twice: bool) -> bool:
        """Whether there are no edge features, or rows of them and a projection."""
        if edge_attr is None or self.lin_edge is None:
            return edge_attr is None and self.lin_edge is None
        are_rows = isinstance(edge_attr, Tensor) and edge_attr.dim() == 2
        return are_rows and (not twice or is_plain_linear(self.lin_edge))

    def _finish(self, heads: Tensor, x_dst: Tensor) -> Tensor:
        out = self._join_heads(heads, not self.root_weight)
        return self._with_root(out, self.lin_skip(x_dst)) if self.root_weight else out

    def _with_root(self, out: Tensor, root: Tensor) -> Tensor:
        if self.lin_beta is None:
            return out + root
        gate = self.lin_beta(torch.cat([out, root, out - root], 1)).sigmoid()
        return out + gate * (root - out)


FusedTransformerConv = TransformerConv  # The name in pickles of format version 1.
