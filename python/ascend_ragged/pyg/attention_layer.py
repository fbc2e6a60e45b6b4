"""What the three attention layers share: the decision between their own route and PyG's."""

import contextlib
import sys
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.aggr import SumAggregation

from .._core import torch_private
from .._core.capture import is_known, needs_plain_torch
from ..grouping.checks import check_graph_fits
from ..grouping.graph import Graph, check_is_no_batch
from .costs import pyg_attends_sooner
from .fusion import FusedLayer, are_features, as_pygs_index, claims_other_counts, is_index, is_pygs

_STEPS = ("message", "aggregate", "update", "edge_update")
_SOFTMAX_MODULES = ("torch_geometric.utils._softmax", "ascend_ragged.pyg.drop_in")
_LINEAR_FORWARD = Linear.forward


def is_plain_linear(linear: Any) -> bool:
    """Whether calling it is just a product with its weight: not lazy, hooked or adapted."""
    return (
        type(linear) is Linear
        and Linear.forward is _LINEAR_FORWARD
        and linear.bias is None
        and type(linear.weight) in (torch.nn.Parameter, Tensor)
        and torch_private.is_plain_module(linear)
    )


def with_history_of(again: Tensor, out: Tensor) -> Tensor:
    """`again` is `out` computed anew from the weights that a layer returns.

    As in PyG, the loss must depend on those weights, and asking for them must not change a bit.
    """
    with torch.no_grad():
        again.copy_(out)
    return again


def _are_rows(x: Any) -> bool:
    return are_features(x) and x.dim() == 2


def _are_edge_features(edge_attr: Any) -> bool:
    """Without edges, PyG takes any shape, and leaves some parameters without a gradient."""
    return (
        are_features(edge_attr)
        and edge_attr.dim() in (1, 2)
        and not is_known(edge_attr.shape[0] == 0)
    )


class AttentionLayer(FusedLayer):
    _pyg_steps: ClassVar[dict[str, Any]]
    _fewest_weights: ClassVar[int]  # Edges times heads. On a CPU, fewer do not repay our call.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if AttentionLayer in cls.__bases__:
            cls._plain_class = cls.__bases__[1]
            steps = {name: getattr(cls, name) for name in _STEPS}
            # A step that was replaced before now matches nothing.
            cls._pyg_steps = {name: is_pygs(step) and step for name, step in steps.items()}

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """Here PyG generates `propagate` and `edge_updater` for each class."""
        # It keeps sources by the name of their class, and ours has the same name.
        with contextlib.suppress(OSError):
            self.inspector.get_source(self._plain_class)
        super()._set_jittable_templates(raise_on_error)
        # An explainer calls the original, since the generated one has no mask.
        if self._orig_propagate.__module__.endswith("_propagate"):
            type(self)._orig_propagate = MessagePassing.propagate

    def _route(self) -> tuple[str, str]:
        return ("PyG", reason) if (reason := self._obstacle()) else ("attention", "")

    def _obstacle(self) -> str:
        if type(self.aggr_module) is not SumAggregation:
            return f"its aggregation is {self.aggr}"
        if not torch_private.is_plain_module(self.aggr_module):
            return "its aggregation has a hook"
        if (self.flow, self.node_dim) != ("source_to_target", 0):
            return f"its flow is {self.flow}, along dimension {self.node_dim}"
        for name, step in type(self)._pyg_steps.items():
            if self._method(name) is not step:
                return f"its {name} is not PyG's"
        if not (is_pygs(self._method("propagate")) and is_pygs(self._method("edge_updater"))):
            return "its propagate or edge_updater is not PyG's"
        softmax = sys.modules[type(self)._plain_class.__module__].softmax
        if getattr(softmax, "__module__", "") not in _SOFTMAX_MODULES:
            return "its softmax is not PyG's"
        return self._host_changes()

    def _fuses(self, sources: Any, targets: Any, edge_index: Any, edge_attr: Any) -> bool:
        """Whether the fused route is known to compute what PyG would, and is the better one."""
        return (
            not pyg_attends_sooner(self, edge_index, sources, targets)  # The quickest test.
            and not needs_plain_torch()
            and _are_rows(sources)
            and _are_rows(targets)
            and (isinstance(edge_index, Graph) or is_index(edge_index))
            and not claims_other_counts(edge_index, (sources.shape[0], targets.shape[0]))
            and (edge_attr is None or _are_edge_features(edge_attr))
            and not self._obstacle()
        )

    def _pyg_forward(self, x: Any, edge_index: Any, *others: Any) -> Any:
        # Under the other flow, PyG's layers differ on which set each row of the index points into.
        if isinstance(edge_index, Graph) and self.flow == "source_to_target":
            src, dst = (x, x) if isinstance(x, Tensor) else x
            if isinstance(src, Tensor) and isinstance(dst, Tensor) and src.dim() == dst.dim() == 2:
                counts = src.shape[0], dst.shape[0]
                check_graph_fits(type(self).__name__, edge_index.num_nodes, *counts)
        elif not isinstance(edge_index, Tensor):
            check_is_no_batch(type(self).__name__, edge_index)
        widened = as_pygs_index(edge_index)
        result = type(self)._plain_class.forward(self, x, widened, *others)
        if isinstance(result, tuple) and is_index(edge_index) and result[1][0] is widened:
            return result[0], (edge_index, result[1][1])
        return result

    def _by_head(self, rows: Tensor, like: Tensor) -> Tensor:
        return rows.reshape(like.shape[0], self.heads, self.out_channels)

    def _join_heads(self, out: Tensor, is_final: bool) -> Tensor:
        if not self.concat:
            return out.mean(1)
        # Autograd has saved it, but callers of PyG's layers may change their result in place.
        return (out.clone() if is_final and out.requires_grad else out).flatten(1)
