"""GATv2 without a tensor of per-edge features."""

from functools import partial
from typing import Any

import torch_geometric.nn
from torch import Tensor

from .._core.errors import with_peers_errors
from ..attention import gatv2_attention
from .additive import AdditiveCall
from .attention_layer import AttentionLayer


class GATv2Conv(AttentionLayer, torch_geometric.nn.GATv2Conv):
    """`torch_geometric.nn.GATv2Conv`, with its arguments, results and state dict."""

    _fewest_weights = 500

    @with_peers_errors
    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        lacks_projection = edge_attr is not None and self.lin_edge is None
        if lacks_projection or not self._fuses(x_src, x_dst, edge_index, edge_attr):
            return self._pyg_forward(x, edge_index, edge_attr, return_attention_weights)

        source = self._by_head(self.lin_l(x_src), x_src)
        shared = self.share_weights and isinstance(x, Tensor)
        target = source if shared else self._by_head(self.lin_r(x_dst), x_dst)
        call = AdditiveCall(self, x_src, x_dst, edge_index, edge_attr, return_attention_weights)
        term = None
        if call.features is not None:
            term = self._by_head(self.lin_edge(call.features), call.features)
        attend = partial(gatv2_attention, source, target, self.att[0], edge_term=term)
        return call.run(attend, source)
