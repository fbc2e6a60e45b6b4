"""Graph attention without a tensor of per-edge features."""

from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor
from torch.nn import functional
from torch_geometric.utils import add_self_loops, remove_self_loops

from ..edges import edge_aggregate, edge_dot
from ..graph import graph_softmax
from .fusion import can_fuse, endpoints, join_heads

_Base = torch_geometric.nn.GATConv


def _head_scores(features: Tensor, vectors: Tensor) -> Tensor:
    """`[N, H, C]` times `[K, H, C]` gives `[N, H, K]`, in the promoted type as in PyG."""
    dtype = torch.promote_types(features.dtype, vectors.dtype)
    with torch.autocast(features.device.type, enabled=False):
        return torch.einsum("nhc,khc->nhk", features.to(dtype), vectors.to(dtype))


# PyG finds a layer's source by its class name, so a subclass cannot share its parent's.
class FusedGATConv(_Base):
    """`torch_geometric.nn.GATConv`, with its arguments, results and state dict."""

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor | None],
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        if (
            x_dst is None
            or x_src.dim() != 2
            or (size is not None and tuple(size) != (x_src.shape[0], x_dst.shape[0]))
            or not can_fuse(self, _Base, edge_index)
        ):
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)

        if self.add_self_loops:
            edge_index, edge_attr = add_self_loops(
                *remove_self_loops(edge_index, edge_attr),
                fill_value=self.fill_value,
                num_nodes=min(x_src.shape[0], x_dst.shape[0]),
            )
        src, dst = endpoints(edge_index)
        value, source_scores, target_scores = self._project(x_src, x_dst)
        # The dot product of (a, 1) and (1, b) is a + b, and its gradient needs no scatter.
        scores = edge_dot(
            functional.pad(target_scores, (0, 1), value=1),
            functional.pad(source_scores, (1, 0), value=1),
            src,
            dst,
        )
        if edge_attr is not None and self.lin_edge is not None:
            scores = scores + self._edge_scores(edge_attr)
        scores = functional.leaky_relu(
            scores, self.negative_slope, inplace=self.negative_slope >= 0
        )
        alpha = graph_softmax(scores, dst, x_dst.shape[0])
        alpha = functional.dropout(alpha, self.dropout, self.training)

        out = join_heads(self, edge_aggregate(alpha, value, src, dst, x_dst.shape[0]))
        if getattr(self, "res", None) is not None:
            out = out + self.res(x_dst)
        if self.bias is not None:
            out = out + self.bias
        return (out, (edge_index, alpha)) if return_attention_weights else out

    def _project(self, x_src: Tensor, x_dst: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The sources' features by head, and each side's `[nodes, H, 1]` term of the score."""
        shape = (self.heads, self.out_channels)
        shared = self.lin is not None
        value = (self.lin if shared else self.lin_src)(x_src).unflatten(1, shape)
        if shared and x_dst is x_src:
            both = _head_scores(value, torch.cat([self.att_src, self.att_dst]))
            return value, both[..., :1], both[..., 1:]
        targets = (self.lin if shared else self.lin_dst)(x_dst).unflatten(1, shape)
        return value, _head_scores(value, self.att_src), _head_scores(targets, self.att_dst)

    def _edge_scores(self, edge_attr: Tensor) -> Tensor:
        attributes = edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr
        # lin_edge is linear, so its effect on the score follows from that on the unit vectors.
        units = torch.eye(attributes.shape[1], dtype=attributes.dtype, device=attributes.device)
        projected = self.lin_edge(units).unflatten(1, (self.heads, self.out_channels))
        return attributes @ _head_scores(projected, self.att_edge).squeeze(2)


GATConv = FusedGATConv
