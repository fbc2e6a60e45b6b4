"""What the fused layers share: the one decision between their own route and PyG's."""

import contextlib
import copy
import sys
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.aggr import SumAggregation

from .._core import torch_private
from .._core.capture import is_known, needs_plain_torch
from ..grouping.checks import check_graph_fits
from ..grouping.graph import Graph, check_is_no_batch
from .versions import check_pyg_version

check_pyg_version()

_DRIVERS = ("propagate", "edge_updater")
_STEPS = ("message", "aggregate", "update", "edge_update")
_HOOKS = [
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for kind in ("hooks", "pre_hooks")
]
_SOFTMAX_MODULES = ("torch_geometric.utils._softmax", "ascend_ragged.pyg.drop_in")
_LINEAR_FORWARD = Linear.forward


def is_plain_linear(linear: Any) -> bool:
    """Whether calling it is just a product with its weight: not lazy, hooked or adapted."""
    return (
        type(linear) is Linear
        and Linear.forward is _LINEAR_FORWARD
        and linear.bias is None
        and type(linear.weight) in (torch.nn.Parameter, Tensor)
        and torch_private.are_plain_modules(linear)
    )


def with_history_of(again: Tensor, out: Tensor) -> Tensor:
    """`again` is `out` computed anew from the weights that a layer returns.

    As in PyG, the loss must depend on those weights, and asking for them must not change a bit.
    """
    with torch.no_grad():
        again.copy_(out)
    return again


def _are_features(x: Any, dims: tuple[int, ...]) -> bool:
    if not (isinstance(x, Tensor) and x.dim() in dims and x.is_floating_point()):
        return False
    return x.dtype != torch.float64 or x.device.type != "npu"


def _are_edge_features(edge_attr: Any) -> bool:
    """Without edges, PyG takes any shape, and leaves some parameters without a gradient."""
    return _are_features(edge_attr, (1, 2)) and not is_known(edge_attr.shape[0] == 0)


def _are_edges(edge_index: Any, counts: tuple[int, int]) -> bool:
    if isinstance(edge_index, Graph):
        return True
    if isinstance(edge_index, EdgeIndex):
        sizes = zip(edge_index.sparse_size(), counts, strict=True)
        if any(size is not None and size != count for size, count in sizes):
            return False
    return (
        isinstance(edge_index, Tensor)
        and edge_index.layout == torch.strided
        and edge_index.dtype in (torch.int64, torch.int32)
        and edge_index.dim() == 2
        and edge_index.shape[0] == 2
    )


def _is_pygs(driver: Any, name: str) -> bool:
    """PyG generates these anew for each class, in a module named after the method."""
    module = getattr(driver, "__module__", None) or ""
    return module == MessagePassing.__module__ or module.endswith(f"_{name}")


class FusedLayer(MessagePassing):
    """Comes first among the bases of a layer, before the PyG layer that it stands in for."""

    peer: ClassVar[type[MessagePassing]]
    _pyg_steps: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if FusedLayer in cls.__bases__:
            cls.peer = cls.__bases__[1]
            steps = {name: getattr(cls, name) for name in _STEPS}
            # A step that was replaced before now matches nothing.
            cls._pyg_steps = {
                name: step if step.__module__.startswith("torch_geometric.") else None
                for name, step in steps.items()
            }

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """Here PyG generates `propagate` and `edge_updater` for each class."""
        # It keeps sources by the name of their class, and ours has the peer's.
        with contextlib.suppress(OSError):
            self.inspector.get_source(self.peer)
        super()._set_jittable_templates(raise_on_error)
        # An explainer calls the original, since the generated one has no mask.
        if self._orig_propagate.__module__.endswith("_propagate"):
            type(self)._orig_propagate = MessagePassing.propagate

    def __prepare_scriptable__(self) -> MessagePassing:
        """TorchScript gets PyG's layer, with the same parameters."""
        if FusedLayer not in type(self).__bases__:
            return self
        twin: Any = object.__new__(self.peer)
        state = {name: value for name, value in vars(self).items() if name != "propagate"}
        state["inspector"] = inspector = copy.copy(self.inspector)
        inspector._cls = self.peer
        twin.__setstate__(state)
        return twin

    def _fuses(self, sources: Any, targets: Any, edge_index: Any, edge_attr: Any) -> bool:
        """Whether the fused route is known to compute what PyG would."""
        return (
            not needs_plain_torch()
            and _are_features(sources, (2,))
            and _are_features(targets, (2,))
            and _are_edges(edge_index, (sources.shape[0], targets.shape[0]))
            and (edge_attr is None or _are_edge_features(edge_attr))
            and self._passes_messages_as_pyg_does()
        )

    def _passes_messages_as_pyg_does(self) -> bool:
        return (
            type(self.aggr_module) is SumAggregation
            and torch_private.are_plain_modules(self.aggr_module)
            and (self.flow, self.node_dim, self.decomposed_layers) == ("source_to_target", 0, 1)
            and not self.explain
            and all(self._method(name) is step for name, step in type(self)._pyg_steps.items())
            and all(_is_pygs(self._method(name), name) for name in _DRIVERS)
            and not any(getattr(self, hooks) for hooks in _HOOKS)
            and getattr(sys.modules[type(self).peer.__module__].softmax, "__module__", "")
            in _SOFTMAX_MODULES
        )

    def _method(self, name: str) -> Any:
        if name in self.__dict__:
            return getattr(self.__dict__[name], "__func__", self)
        return getattr(type(self), name)

    def _ends_of_index(self, x: Any) -> Any:
        """The features that the index's two rows point into."""
        return (x, x) if isinstance(x, Tensor) else x

    def _pyg_forward(self, x: Any, edge_index: Any, *others: Any) -> Any:
        check_is_no_batch(type(self).__name__, edge_index)
        if isinstance(edge_index, Graph):
            ends = self._ends_of_index(x)
            if all(_are_features(end, (2,)) for end in ends):
                check_graph_fits(
                    type(self).__name__, edge_index.num_nodes, *(end.shape[0] for end in ends)
                )
            edge_index = edge_index.edge_index
        # On a CPU, the gradient of PyG's sum is wrong in silence for int32 ids in torch 2.13.
        widens = isinstance(edge_index, Tensor) and edge_index.dtype == torch.int32
        widened = edge_index.long() if widens and edge_index.layout == torch.strided else edge_index
        result = self.peer.forward(self, x, widened, *others)
        if widens and isinstance(result, tuple) and result[1][0] is widened:
            return result[0], (edge_index, result[1][1])
        return result

    def _by_head(self, rows: Tensor, like: Tensor) -> Tensor:
        return rows.reshape(like.shape[0], self.heads, self.out_channels)

    def _join_heads(self, out: Tensor, is_final: bool) -> Tensor:
        if not self.concat:
            return out.mean(1)
        # Autograd has saved it, but callers of PyG's layers may change their result in place.
        return (out.clone() if is_final and out.requires_grad else out).flatten(1)
