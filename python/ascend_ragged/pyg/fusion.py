"""What every fused layer shares: knowing when a host has changed how PyG passes its messages."""

import copy
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from ..grouping.graph import Graph
from .versions import check_pyg_version

check_pyg_version()

_HOOKS = [
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for kind in ("hooks", "pre_hooks")
]


def are_features(x: Any) -> bool:
    if not (isinstance(x, Tensor) and x.is_floating_point()):
        return False
    return x.dtype != torch.float64 or x.device.type != "npu"


def is_index(edge_index: Any) -> bool:
    return (
        isinstance(edge_index, Tensor)
        and edge_index.layout == torch.strided
        and edge_index.dtype in (torch.int64, torch.int32)
        and edge_index.dim() == 2
        and edge_index.shape[0] == 2
    )


def claims_other_counts(edge_index: Any, counts: tuple[int, int]) -> bool:
    """PyG's EdgeIndex may know its node counts."""
    return isinstance(edge_index, EdgeIndex) and any(
        size is not None and size != count
        for size, count in zip(edge_index.sparse_size(), counts, strict=True)
    )


def as_pygs_index(edge_index: Any) -> Any:
    if isinstance(edge_index, Graph):
        edge_index = edge_index.edge_index
    # On a CPU, the gradient of PyG's sum is wrong in silence for int32 ids in torch 2.13.
    is_narrow = isinstance(edge_index, Tensor) and edge_index.dtype is torch.int32
    return edge_index.long() if is_narrow and is_index(edge_index) else edge_index


def is_pygs(function: Any) -> bool:
    """PyG generates `propagate` and `edge_updater` for each class, in modules named after them."""
    module = getattr(function, "__module__", None) or ""
    return module.startswith("torch_geometric.") or module.endswith(("_propagate", "_edge_updater"))


def forget_generated_propagate(layer: Any) -> None:
    """After an explainer, PyG leaves its class's `propagate` bound to the layer."""
    bound = getattr(vars(layer).get("propagate"), "__func__", None)
    if bound is not None and bound is getattr(type(layer), "_jinja_propagate", None):
        del layer.propagate


class FusedLayer(MessagePassing):
    """Comes first among the bases of a layer, before the class that it stands in for."""

    _plain_class: ClassVar[Any]

    def __prepare_scriptable__(self) -> MessagePassing:
        """TorchScript gets PyG's layer, with the same parameters."""
        if "_plain_class" not in vars(type(self)):
            return self
        twin: Any = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._unfuse()
        return twin

    def _unfuse(self) -> None:
        forget_generated_propagate(self)
        self.__dict__.pop("_cached", None)
        self.inspector: Any = copy.copy(self.inspector)
        self.__class__ = self.inspector._cls = self._plain_class
        self._set_jittable_templates()

    def _route(self) -> tuple[str, str]:
        """For `report`: the route that the layer takes, and the reason if that is PyG's."""
        raise NotImplementedError

    def _method(self, name: str) -> Any:
        if name in self.__dict__:
            return getattr(self.__dict__[name], "__func__", None)
        return getattr(type(self), name)

    def _host_changes(self) -> str:
        """What needs PyG's own steps, if anything does."""
        if self.explain:
            return "an explainer's mask is set"
        if self.decomposed_layers != 1:
            return "decomposed_layers is above 1"
        for hooks in _HOOKS:
            if getattr(self, hooks):
                return f"it has a hook on {hooks[1:].partition('_forward')[0]}"
        return ""
