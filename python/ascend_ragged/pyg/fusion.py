"""What the fused layers share: when they may skip PyG's message passing."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import SumAggregation

_STEPS = ("message", "aggregate", "update", "edge_update")
_HOOKED_STEPS = ("propagate", "message", "aggregate", "edge_update")


def _is_pygs(layer: MessagePassing, driver: str) -> bool:
    """PyG generates these methods anew for each class, in a module named after the method."""
    module = getattr(type(layer), driver).__module__
    return module == MessagePassing.__module__ or module.endswith(f"_{driver}")


def can_fuse(layer: MessagePassing, base: type[MessagePassing], edge_index: Any) -> bool:
    """Whether the layer passes messages just as `base` does, with nothing watching the steps."""
    return (
        isinstance(edge_index, Tensor)
        and edge_index.layout == torch.strided
        and edge_index.dim() == 2
        and edge_index.shape[0] == 2
        and type(layer.aggr_module) is SumAggregation
        and layer.flow == "source_to_target"
        and layer.decomposed_layers == 1
        and not layer.explain
        and all(getattr(type(layer), step) is getattr(base, step) for step in _STEPS)
        and not any(step in layer.__dict__ for step in _STEPS)
        and all(_is_pygs(layer, driver) for driver in ("propagate", "edge_updater"))
        and not any(
            getattr(layer, f"_{step}_forward_{kind}")
            for step in _HOOKED_STEPS
            for kind in ("hooks", "pre_hooks")
        )
    )


def endpoints(edge_index: Tensor) -> tuple[Tensor, Tensor]:
    plain = edge_index.as_tensor() if isinstance(edge_index, EdgeIndex) else edge_index
    return plain[0], plain[1]
