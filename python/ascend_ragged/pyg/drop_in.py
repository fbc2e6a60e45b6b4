"""`torch_geometric.utils.softmax` on our operators. TorchScript must be able to compile this."""

import torch
from torch import Tensor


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
        out = torch.ops.ascend_ragged.segment_softmax(rows, ptr.flatten())
    elif index is not None:
        out = torch.ops.ascend_ragged.graph_softmax(rows, index, num_nodes)
    else:
        raise NotImplementedError("softmax: index and ptr are both None, expected one of them")
    return out.movedim(0, dim).contiguous() if dim != 0 else out
