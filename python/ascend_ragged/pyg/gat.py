"""Graph attention without a tensor of per-edge features."""

from functools import partial
from typing import Any, cast

import torch
import torch_geometric.nn
from torch import Tensor
from torch.nn import functional

from .._core.errors import with_peers_errors
from .._core.precision import without_autocast
from ..attention import gat_attention
from .additive import AdditiveCall
from .attention_layer import AttentionLayer, is_plain_linear


def _scores(
    linear: torch.nn.Module, x: Tensor, vectors: Tensor, projected: Tensor | None = None
) -> Tensor:
    """Each head of `linear(x)` times its row of `vectors [K, H, C]`, as `[N, K * H]`.

    `projected` is `linear(x)`, if that is known. The result has the promoted type, as in PyG.
    """
    heads, device = vectors.shape[1:], x.device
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
        with without_autocast(device):
            return functional.linear(x, weight)
    features = (linear(x) if projected is None else projected).reshape(x.shape[0], *heads)
    dtype = torch.promote_types(features.dtype, vectors.dtype)
    with without_autocast(device):
        return torch.einsum("nhc,khc->nkh", features.to(dtype), vectors.to(dtype)).flatten(1)


class GATConv(AttentionLayer, torch_geometric.nn.GATConv):
    """`torch_geometric.nn.GATConv`, with its arguments, results and state dict."""

    _fewest_weights = 3000

    @with_peers_errors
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

        value, source, target = self._project(x_src, x_dst)
        call = AdditiveCall(self, x_src, x_dst, edge_index, edge_attr, return_attention_weights)
        bias = None
        if call.features is not None:
            bias = _scores(self.lin_edge, call.features, self.att_edge)
        return call.run(partial(gat_attention, source, target, value, bias=bias), value)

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
        return self._by_head(value, x_src), source_scores, target_scores


FusedGATConv = GATConv  # The name in pickles of format version 1.
