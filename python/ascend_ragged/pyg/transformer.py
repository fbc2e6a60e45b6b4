"""Dot-product attention on a graph without a tensor of per-edge features."""

import math
from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor
from torch.nn import functional

from ..edges import edge_aggregate, edge_dot
from ..group_softmax import graph_softmax
from .fusion import FusedLayer, endpoints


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
        has_edge_features = edge_attr is not None or self.lin_edge is not None
        if has_edge_features or not self._fuses(x_src, x_dst, edge_index, edge_attr):
            return self._pyg_forward(x, edge_index, edge_attr, return_attention_weights)

        src, dst = endpoints(edge_index)
        shape, targets = (self.heads, self.out_channels), x_dst.shape[0]
        query = self.lin_query(x_dst).unflatten(1, shape)
        key = self.lin_key(x_src).unflatten(1, shape)
        value = self.lin_value(x_src).unflatten(1, shape)
        alpha = graph_softmax(
            edge_dot(query, key, src, dst) / math.sqrt(self.out_channels), dst, targets
        )
        weight = functional.dropout(alpha, self.dropout, self.training)
        out = edge_aggregate(weight, value, src, dst, targets)
        out = out.flatten(1) if self.concat else out.mean(1)
        if self.root_weight:
            out = self._with_root(out, self.lin_skip(x_dst))
        # PyG returns the weights from before dropout, and for False as for True.
        return out if return_attention_weights is None else (out, (edge_index, alpha))

    def _with_root(self, out: Tensor, root: Tensor) -> Tensor:
        if self.lin_beta is None:
            return out + root
        gate = self.lin_beta(torch.cat([out, root, out - root], 1)).sigmoid()
        return out + gate * (root - out)


FusedTransformerConv = TransformerConv  # The name in pickles of format version 1.
