"""PyG's `scatter` and `segment` on our operators. TorchScript must be able to compile this."""

import torch
import torch_geometric
from torch import Tensor
from torch_geometric.utils import scatter as pyg_scatter
from torch_geometric.utils import segment as pyg_segment

from .._core import torch_private
from .._core.capture import is_captured, needs_plain_torch
from .._core.checks import FLOAT_TYPES, raises_on_bad_values, read_integers
from .._core.errors import IndexOutOfRangeError, with_peers_errors
from ..grouping.groups import along_rows
from ..reduce import graph_reduce, segment_reduce
from .costs import pyg_scatters_sooner, pyg_segments_sooner
from .small_graphs import scatter_in_torch
from .versions import check_pyg_version

check_pyg_version()

_EXTREMES = ("max", "min")
_SCATTER_NAMES = {"add": "sum", "amax": "max", "amin": "min"}


@torch.jit.unused
def _is_ours(src: Tensor, groups: Tensor, reduce: str) -> bool:
    """Whatever is not known to be ours takes PyG's way. On a GPU that is also the faster one."""
    return (
        isinstance(src, Tensor)  # torch.fx passes proxies.
        and isinstance(groups, Tensor)
        and reduce in ("sum", "mean", "max", "min")
        and (
            groups.is_cpu
            if src.is_cpu
            else src.device.type == "npu" and src.device == groups.device
        )
        and src.layout is torch.strided
        and src.dtype in FLOAT_TYPES
        and groups.dtype in (torch.int64, torch.int32)
        and groups.dim() == 1
        and not needs_plain_torch()
    )


@torch.jit.unused
@with_peers_errors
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
    if index.dtype is torch.int64 and pyg_scatters_sooner(src, dim, dim_size, name):
        if dim % src.dim() or torch.compiler.is_compiling():
            return pyg_scatter(src, index, dim, dim_size, reduce)
        if (out := scatter_in_torch(src, index, dim_size, name)) is not None:
            return out
    try:
        if dim % src.dim() == 0:
            return graph_reduce(src, index, dim_size, name)
        return graph_reduce(src.movedim(dim, 0), index, dim_size, name).movedim(0, dim).contiguous()
    except IndexOutOfRangeError as error:  # PyG's callers look for torch's words.
        raise IndexError(f"{error}: the index is out of bounds") from None


def _check_boundaries(ptr: Tensor, rows: int) -> None:
    least = 0
    for at, value in enumerate(read_integers(ptr)):
        if not least <= value <= rows:
            raise ValueError(
                f"segment: ptr[{at}] is {value}, expected a value in [{least}, len(src) = {rows}]"
            )
        least = value


def _reduce_slice(src: Tensor, ptr: Tensor, reduce: str) -> Tensor:
    """Reads where `ptr` starts and ends, and never touches the other rows."""
    first, last, rows = int(ptr[0]), int(ptr[-1]), src.shape[0]
    if not 0 <= first <= last <= rows:
        _check_boundaries(ptr, rows)
    try:
        inside = src if last - first == rows else src[first:last]
        return segment_reduce(inside, ptr - first if first else ptr, reduce)
    except ValueError as error:
        refusal = error
    _check_boundaries(ptr, rows)  # In the caller's own numbers.
    raise refusal


def _reduce_all_rows(src: Tensor, ptr: Tensor, reduce: str) -> Tensor:
    """With no sync: the rows before and after `ptr` form two more groups, which are dropped."""
    if reduce in _EXTREMES and src.requires_grad and torch.is_grad_enabled():
        # NaN in one of those groups would reach its gradient.
        rows = torch.arange(src.shape[0], device=src.device)
        src = src.where(along_rows((rows >= ptr[0]) & (rows < ptr[-1]), src), 0)
    whole = torch.cat([ptr.new_zeros(1), ptr, ptr.new_full((1,), src.shape[0])])
    return segment_reduce(src, whole, reduce)[1:-1]


@torch.jit.unused
@with_peers_errors
def _segment(src: Tensor, ptr: Tensor, reduce: str) -> Tensor:
    if not (_is_ours(src, ptr, reduce) and src.dim() > 0 and ptr.shape[0] > 0):
        return pyg_segment(src, ptr, reduce)
    if pyg_segments_sooner(src, ptr):
        _check_boundaries(ptr, src.shape[0])  # PyG would read outside `src` for bad ones.
        return pyg_segment(src, ptr, reduce)
    # With torch-scatter, PyG has other results for infinities and NaN.
    if reduce in _EXTREMES and src.is_cpu and torch_geometric.typing.WITH_TORCH_SCATTER:
        return pyg_segment(src, ptr, reduce)
    if not is_captured() and raises_on_bad_values(ptr) and torch_private.has_values(ptr):
        out = _reduce_slice(src, ptr, reduce)
    else:
        out = _reduce_all_rows(src, ptr, reduce)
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
