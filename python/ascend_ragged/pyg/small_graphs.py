"""The torch operators of PyG's sums and means, without the Python that PyG runs around them.

Where PyG's route is the quicker one, this saves the time that choosing it took. Each function
returns None for a call that it does not cover or that fails, and leaves that call to PyG.
"""

from typing import Any

import torch
from torch import Tensor

from ..grouping.groups import along_rows
from .aggregations import name_of


def scatter_in_torch(src: Tensor, index: Tensor, groups: int, reduce: str) -> Tensor | None:
    try:
        ids = along_rows(index, src).expand_as(src)
        out = src.new_zeros((groups, *src.shape[1:])).scatter_add_(0, ids, src)
    except RuntimeError:
        return None
    if reduce == "sum":
        return out
    sizes = src.new_zeros(groups).scatter_add_(0, index, src.new_ones(src.shape[0]))
    return out / along_rows(sizes.clamp_(min=1), out)


def propagate_in_torch(layer: Any, index: Tensor, x: Any, weight: Any, size: Any) -> Tensor | None:
    """For the message `x_j`, or `weight * x_j`."""
    sources, targets = x if type(x) is tuple and len(x) == 2 else (x, x)
    if not (
        type(index) is type(sources) is type(targets) is Tensor
        and index.dtype is torch.int64
        and sources.dim() == targets.dim() == 2
        and (weight is None or (isinstance(weight, Tensor) and weight.shape == index.shape[1:]))
        and size is None
        and layer.node_dim in (0, -2)
        and layer.flow == "source_to_target"
    ):
        return None
    src, dst = index.unbind()
    try:
        messages = sources.index_select(0, src)
    except (IndexError, RuntimeError):
        return None
    if weight is not None:
        messages = weight.view(-1, 1) * messages
    return scatter_in_torch(messages, dst, targets.shape[0], name_of(layer._modules["aggr_module"]))
