"""PyG's `scatter` and `segment` on our operators. TorchScript must be able to compile this."""

import torch
import torch_geometric
from torch import Tensor
from torch_geometric.utils import scatter as pyg_scatter
from torch_geometric.utils import segment as pyg_segment

from .._core import torch_private
from .._core.capture import needs_plain_torch
from .._core.checks import FLOAT_TYPES
from ..reduce import INTO_ZEROS, graph_reduce, segment_reduce

_EXTREMES = ("max", "min")
_SCATTER_NAMES = {"add": "sum", "amax": "max", "amin": "min"}


@torch.jit.unused
def _is_ours(src: Tensor, groups: Tensor, reduce: str) -> bool:
    """Whatever is not known to be ours takes PyG's way. On a GPU that is also the faster one."""
    return (
        isinstance(src, Tensor)  # torch.fx passes proxies.
        and isinstance(groups, Tensor)
        and reduce in ("sum", "mean", "max", "min")
        and src.device.type in ("cpu", "npu")
        and src.device == groups.device
        and src.layout is torch.strided
        and src.dtype in FLOAT_TYPES
        and groups.dtype in (torch.int64, torch.int32)
        and groups.dim() == 1
        and not needs_plain_torch()
        and not (reduce in _EXTREMES and torch_private.in_forward_mode())
    )


@torch.jit.unused
def _scatter(src: Tensor, index: Tensor, dim: int, dim_size: int | None, reduce: str) -> Tensor:
    name = _SCATTER_NAMES.get(reduce, reduce)
    if not (
        _is_ours(src, index, name)
        and -src.dim() <= dim < src.dim()
        and src.shape[dim] == index.shape[0]
    ):
        return pyg_scatter(src, index, dim, dim_size, reduce)
    if dim_size is None:
        dim_size = int(index.max()) + 1 if index.numel() > 0 else 0
    if name in _EXTREMES:
        name += INTO_ZEROS
    if dim % src.dim() == 0:
        return graph_reduce(src, index, dim_size, name)
    return graph_reduce(src.movedim(dim, 0), index, dim_size, name).movedim(0, dim).contiguous()


@torch.jit.unused
def _segment(src: Tensor, ptr: Tensor, reduce: str) -> Tensor:
    if not (_is_ours(src, ptr, reduce) and src.dim() > 0 and ptr.shape[0] > 0):
        return pyg_segment(src, ptr, reduce)
    # Among rows that tie, torch-scatter picks one, and torch divides only a positive gradient.
    # They differ on infinite results too.
    needs_gradient = src.requires_grad and torch.is_grad_enabled()
    if reduce in _EXTREMES and (needs_gradient or torch_geometric.typing.WITH_TORCH_SCATTER):
        return pyg_segment(src, ptr, reduce)
    # PyG's boundaries may leave out rows at either end.
    whole = torch.cat([ptr.new_zeros(1), ptr, ptr.new_full((1,), src.shape[0])])
    out = segment_reduce(src, whole, reduce)[1:-1]
    return out.masked_fill(out.isinf(), 0) if reduce in _EXTREMES else out


def scatter(
    src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces `src` along `dim`, within the groups that `index` gives."""
    if torch.jit.is_scripting():
        return pyg_scatter(src, index, dim, dim_size, reduce)
    return _scatter(src, index, dim, dim_size, reduce)


def segment(src: Tensor, ptr: Tensor, reduce: str = "sum") -> Tensor:
    """Reduces the rows `ptr[i]:ptr[i + 1]` of `src`, for every i."""
    if torch.jit.is_scripting():
        return pyg_segment(src, ptr, reduce)
    return _segment(src, ptr, reduce)
