"""Graph attention without a tensor of per-edge features."""

import contextlib
from typing import Any, cast

import torch
import torch_geometric.nn
from torch import Tensor
from torch.nn import functional
from torch.torch_version import TorchVersion
from torch_geometric.utils import add_self_loops, remove_self_loops

from ..edges import edge_aggregate, edge_dot
from ..group_softmax import graph_softmax
from .fusion import FusedLayer, endpoints, is_plain_linear

# Before 2.8, PyG returns the weights for `return_attention_weights=False` too.
_FALSE_ASKS_FOR_WEIGHTS = TorchVersion(torch_geometric.__version__) < "2.8"


def _without_autocast(device: str) -> contextlib.AbstractContextManager[Any]:
    if torch.amp.is_autocast_available(device):
        return torch.autocast(device, enabled=False)
    return contextlib.nullcontext()


def _scores(
    linear: torch.nn.Module, x: Tensor, vectors: Tensor, projected: Tensor | None = None
) -> Tensor:
    """Each head of `linear(x)` times its row of `vectors [K, H, C]`, as `[N, K * H]`.

    `projected` is `linear(x)`, if that is known. The result has the promoted type, as in PyG.
    """
    heads, device = vectors.shape[1:], x.device.type
    # Multiplying the weight by the vectors first spares a pass over the projection, or all of it.
    folds = (
        is_plain_linear(linear)
        and x.layout == torch.strided
        and x.dtype == vectors.dtype
        and (projected is None or x.shape[1] <= projected.shape[1])
    )
    if folds:
        weight = cast(Tensor, linear.weight).unflatten(0, heads)
        weight = (vectors[..., None] * weight).sum(2).flatten(0, 1)
        with _without_autocast(device):
            return functional.linear(x, weight)
    features = (linear(x) if projected is None else projected).reshape(x.shape[0], *heads)
    dtype = torch.promote_types(features.dtype, vectors.dtype)
    with _without_autocast(device):
        return torch.einsum("nhc,khc->nkh", features.to(dtype), vectors.to(dtype)).flatten(1)


def _pair_sums(source: Tensor, target: Tensor, src: Tensor, dst: Tensor) -> Tensor:
    """`source[src] + target[dst]`, as the dot product of (1, a) and (b, 1): it needs no scatter."""
    query = torch.stack([target, torch.ones_like(target)], 2)
    return edge_dot(query, torch.stack([torch.ones_like(source), source], 2), src, dst)


class GATConv(FusedLayer, torch_geometric.nn.GATConv):
    """`torch_geometric.nn.GATConv`, with its arguments, results and state dict."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        if not self._fuses(x_src, x_dst, edge_index, edge_attr) or (
            size is not None and tuple(size) != (x_src.shape[0], x_dst.shape[0])
        ):
            return self._pyg_forward(x, edge_index, edge_attr, size, return_attention_weights)

        if self.add_self_loops:
            edge_index, edge_attr = add_self_loops(
                *remove_self_loops(edge_index, edge_attr),
                fill_value=self.fill_value,
                num_nodes=min(x_src.shape[0], x_dst.shape[0]),
            )
        src, dst = endpoints(edge_index)
        value, source_scores, target_scores = self._project(x_src, x_dst)
        scores = _pair_sums(source_scores, target_scores, src, dst)
        if edge_attr is not None and self.lin_edge is not None:
            attributes = edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr
            scores = scores + _scores(self.lin_edge, attributes, self.att_edge)
        scores = functional.leaky_relu(scores, self.negative_slope)
        alpha = graph_softmax(scores, dst, x_dst.shape[0])
        alpha = functional.dropout(alpha, self.dropout, self.training)

        out = self._finish(edge_aggregate(alpha, value, src, dst, x_dst.shape[0]), x_dst)
        if return_attention_weights is False and _FALSE_ASKS_FOR_WEIGHTS:
            return_attention_weights = True
        return (out, (edge_index, alpha)) if return_attention_weights else out

    def _project(self, x_src: Tensor, x_dst: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The sources' features by head, and each side's `[nodes, H]` term of the score."""
        source, target = (self.lin_src, self.lin_dst) if self.lin is None else (self.lin, self.lin)
        value = source(x_src)
        if source is target and x_dst is x_src:
            both = _scores(source, x_src, torch.cat([self.att_src, self.att_dst]), value)
            source_scores, target_scores = both.chunk(2, 1)
        else:
            source_scores = _scores(source, x_src, self.att_src, value)
            target_scores = _scores(target, x_dst, self.att_dst)
        return value.unflatten(1, (self.heads, self.out_channels)), source_scores, target_scores

    def _finish(self, heads: Tensor, x_dst: Tensor) -> Tensor:
        """Joins the heads, and adds the residual and the bias."""
        out = heads.flatten(1) if self.concat else heads.mean(1)
        if getattr(self, "res", None) is not None:
            out = out + self.res(x_dst)
        return out if self.bias is None else out + self.bias


FusedGATConv = GATConv  # The name in pickles of format version 1.
