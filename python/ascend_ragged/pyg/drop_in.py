"""`torch_geometric.utils.softmax` on our operators. TorchScript must be able to compile this."""

import torch
from torch import Tensor

from .._core.capture import needs_plain_torch
from .._core.errors import with_peers_errors
from .._core.precision import softmax_type
from ..group_softmax import graph_softmax, segment_softmax


def _plain_softmax(rows: Tensor, index: Tensor, groups: int | Tensor | None) -> Tensor:
    """Made of what a trace follows to other sizes, and of what ONNX has."""
    if groups is None:
        groups = torch.nn.functional.pad(index, (0, 1)).max() + 1
    if isinstance(groups, Tensor) and not torch.jit.is_tracing():
        groups = groups.item()  # type: ignore[assignment]
    ids = index.long().reshape(index.shape + (1,) * (rows.dim() - 1)).expand_as(rows)
    zeros = rows.new_zeros((groups, *rows.shape[1:]))  # type: ignore[arg-type]
    maxima = (zeros - torch.inf).scatter_reduce(0, ids, rows.detach(), "amax")
    weights = (rows - maxima.index_select(0, index)).exp()
    return weights / zeros.scatter_add(0, ids, weights).index_select(0, index)


def index_of(ptr: Tensor, rows: int) -> Tensor:
    """Each row's group, for a trace or ONNX."""
    starts = ptr.new_zeros((rows + 1,), dtype=torch.int64)
    inner = ptr[1:-1].long()
    return starts.scatter_add(0, inner, torch.ones_like(inner)).cumsum(0)[:-1]


def _in_softmax_type(rows: Tensor) -> Tensor:
    return rows if (dtype := softmax_type(rows)) is rows.dtype else rows.to(dtype)


@torch.jit.unused
@with_peers_errors
def _by_index(rows: Tensor, index: Tensor, num_nodes: int | None) -> Tensor:
    rows = _in_softmax_type(rows)
    return (_plain_softmax if needs_plain_torch() else graph_softmax)(rows, index, num_nodes)


@torch.jit.unused
@with_peers_errors
def _by_ptr(rows: Tensor, ptr: Tensor) -> Tensor:
    rows = _in_softmax_type(rows)
    if needs_plain_torch():
        return _plain_softmax(rows, index_of(ptr, rows.shape[0]), ptr.shape[0])
    return segment_softmax(rows, ptr)


def softmax(
    src: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    num_nodes: int | None = None,
    dim: int = 0,
) -> Tensor:
    """Normalises `src` along `dim`, within the groups that `ptr` or else `index` gives."""
    rows = src.movedim(dim, 0) if dim != 0 else src
    if not rows.is_floating_point() and not rows.is_complex():
        rows = rows.float()
    if ptr is not None and (index is None or ptr.dim() == 1):
        if torch.jit.is_scripting():
            out = torch.ops.ascend_ragged.segment_softmax(rows, ptr.flatten())
        else:
            out = _by_ptr(rows, ptr.flatten())
    elif index is None:
        raise NotImplementedError("softmax: index and ptr are both None, expected one of them")
    elif torch.jit.is_scripting():
        out = torch.ops.ascend_ragged.graph_softmax(rows, index, num_nodes)
    else:
        out = _by_index(rows, index, num_nodes)
    out = out.movedim(0, dim) if dim != 0 else out
    # Autograd has saved the operator's result, but callers of PyG's may change theirs in place.
    if out.requires_grad:
        return out.clone(memory_format=torch.contiguous_format)
    return out.contiguous()
