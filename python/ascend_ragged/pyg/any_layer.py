"""Fuses any MessagePassing layer but attention's: its own `forward` runs our `propagate`."""

import functools
import inspect
import sys
import threading
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from .._core import torch_private
from .._core.capture import needs_plain_torch
from .._core.errors import with_peers_errors
from ..grouping.graph import Graph, check_is_no_batch, trainable
from ..reduce import grouped_reduce
from . import aggregations
from .aggregations import Reducing, is_additive, is_made_of, name_of
from .costs import pyg_aggregates_sooner, pyg_scatters_sooner
from .edges import Edges, of_senders
from .fusion import FusedLayer, are_features, as_pygs_index, claims_other_counts, is_index, is_pygs
from .small_graphs import propagate_in_torch
from .table import Kind, kind_of

_PYGS_AGGREGATE, _PYGS_UPDATE = MessagePassing.aggregate, MessagePassing.update


class _Known:
    """A tensor that the layer's `forward` holds, and the edges that it stands for."""

    def __init__(self, index: Tensor, edges: Edges) -> None:
        self.index, self.edges, self._version = index, edges, torch_private.version_of(index)

    def is_unchanged(self) -> bool:
        return torch_private.version_of(self.index) == self._version


class _Calls(threading.local):
    known: list[_Known] | None = None  # During a `forward` in eager mode.
    on_pygs_route: Any = None  # The layer whose `forward` has found that route the quicker one.


_calls = _Calls()


def _known_now() -> list[_Known] | None:
    return None if torch.compiler.is_compiling() else _calls.known


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    return (a.data_ptr(), a.shape, a.stride()) == (b.data_ptr(), b.shape, b.stride())


class AnyLayer(FusedLayer):
    _kind: ClassVar[Kind | None]  # None if the layer has a message of its own.
    _message: ClassVar[Any]
    _parameters_of_forward: ClassVar[list[str]]
    _takes_graph_itself: ClassVar[list[str]]
    _takes_x_and_edges: ClassVar[bool]

    def __reduce_ex__(self, protocol: Any) -> Any:
        whole: Any = self.__getstate__()
        state = {name: value for name, value in whole.items() if name != "_cached"}
        if "_plain_class" not in vars(type(self)):
            return object.__new__, (type(self),), state
        return new_layer, (self._plain_class,), state

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG generates a `propagate` here, which belongs to the plain class and not to ours."""
        plain = object.__new__(self._plain_class)
        vars(plain).update(inspector=self.inspector, fuse=self.fuse)
        plain._set_jittable_templates(raise_on_error)

    def _route(self) -> tuple[str, str]:
        if not (reason := self._obstacle()):
            return "aggregate", ""
        return ("PyG's messages, our reductions" if self._reduces_by_grouping() else "PyG"), reason

    def _obstacle(self) -> str:
        """Why the layer cannot run on `aggregate`, if it cannot."""
        plain = type(self)._plain_class
        if type(self)._kind is None or self._method("message") is not type(self)._message:
            return "it has a message of its own"
        if reason := self._host_changes():
            return reason
        if self._method("propagate") is not AnyLayer.propagate or not is_pygs(plain.propagate):
            return "its propagate is not PyG's"
        if not self._has_pygs_aggregate() or self._method("update") is not _PYGS_UPDATE:
            return "its aggregate or update is not PyG's"
        if not is_made_of(self._modules.get("aggr_module"), aggregations.OF_PLAIN_ROWS):
            return f"its aggregation, {self.aggr}, needs every message"
        return ""

    def _has_pygs_aggregate(self) -> bool:
        return (
            "aggregate" not in self.__dict__
            and type(self)._plain_class.aggregate is _PYGS_AGGREGATE
        )

    def _reduces_by_grouping(self) -> bool:
        return self._has_pygs_aggregate() and is_made_of(self.aggr_module, aggregations.OF_MESSAGES)

    def _takes_our_edges(self) -> bool:
        kind, plain = type(self)._kind, type(self)._plain_class
        if (
            kind is None
            or not kind.passes_edges_on(self)
            or needs_plain_torch()
            or self._obstacle()
        ):
            return False
        if kind.norm(self) is None:
            return is_pygs(plain.forward)
        # Scaling the nodes in place of the edges is right for a sum.
        norm = sys.modules[plain.__module__].gcn_norm
        return is_additive(self.aggr_module) and is_pygs(plain.forward) and is_pygs(norm)

    def _is_pygs_sooner(self, edges: Any, x: Any, least_width: int = 0) -> bool:
        kind = type(self)._kind
        return (
            kind is not None
            and is_additive(self._modules.get("aggr_module"))
            and pyg_aggregates_sooner(edges, x, least_width, kind.norm(self) is not None)
        )

    def _forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        cls, known = type(self), []
        # On small graphs our checks would cost a tenth of the step, so this one comes first.
        if (
            len(args) > 1
            and cls._takes_x_and_edges
            and self._is_pygs_sooner(args[1], args[0], self.__dict__.get("out_channels", 0))
        ):
            x, edges, *others = args
            _calls.on_pygs_route = self
            try:
                return cls._plain_class.forward(self, x, as_pygs_index(edges), *others, **kwargs)
            finally:
                _calls.on_pygs_route = None
        names, takes_ours = (
            [*cls._parameters_of_forward, *[""] * len(args)],
            self._takes_our_edges(),
        )
        x = args[0] if args else kwargs.get("x")

        def convert(name: str, value: Any) -> Any:
            is_graph = isinstance(value, Graph)
            if takes_ours and (is_graph or (name.endswith("edge_index") and is_index(value))):
                assert cls._kind is not None
                return Edges(value, cls._kind.norm(self), getattr(x, "dtype", None))
            check_is_no_batch(cls.__name__, value)
            if not is_graph or name in cls._takes_graph_itself:
                return value
            with trainable():  # Then a change to it shows in its version.
                index = as_pygs_index(value)
            if not torch.compiler.is_compiling():
                known.append(_Known(index, Edges(value)))
            return index

        args = tuple(convert(names[at], value) for at, value in enumerate(args))
        kwargs = {name: convert(name, value) for name, value in kwargs.items()}
        if takes_ours or torch.compiler.is_compiling():
            return cls._plain_class.forward(self, *args, **kwargs)
        outer, _calls.known = _calls.known, known
        try:
            return cls._plain_class.forward(self, *args, **kwargs)
        finally:
            _calls.known = outer

    def propagate(self, edge_index: Any, *args: Any, **kwargs: Any) -> Any:
        kind, plain = type(self)._kind, type(self)._plain_class
        is_ours = isinstance(edge_index, Edges)
        is_small = not torch.compiler.is_compiling() and _calls.on_pygs_route is self
        if not is_ours and (
            args
            or not is_index(edge_index)
            or (not is_small and needs_plain_torch())
            or self._obstacle()
        ):
            return plain.propagate(self, edge_index, *args, **kwargs)
        assert kind is not None
        x, size = kwargs.get(kind.features), kwargs.get("size")
        weight = kwargs.get(kind.weight) if kind.weight in self._user_args else None
        if is_ours:
            if (out := self._aggregate(edge_index, x, weight, size)) is None:
                edge_index, weight = edge_index.for_pyg(self, x, weight)
                kwargs = kwargs if weight is None else {**kwargs, kind.weight: weight}
        elif is_small or self._is_pygs_sooner(edge_index, x):
            out = propagate_in_torch(self, edge_index, x, weight, size)
        else:
            out = self._aggregate(self._edges_of(edge_index), x, weight, size)
        return plain.propagate(self, edge_index, **kwargs) if out is None else out

    def _edges_of(self, index: Tensor) -> Edges:
        """A tensor is grouped once in a call, or once for all if the user asked to cache it."""
        known = _known_now()
        if known is None:
            return Edges(index)
        for each in [*known, self.__dict__.get("_cached")]:
            if each is not None and each.index is index and each.is_unchanged():
                return each.edges
        each = _Known(index, Edges(index))
        if (
            index is (getattr(self, "_cached_edge_index", None) or [None])[0]
            and torch_private.is_plain_eager()
        ):
            self.__dict__["_cached"] = each
        elif not index.is_inference():  # Nothing would show a change to such a tensor.
            known.append(each)
        return each.edges

    def _counts(self, edges: Edges, x: Any, size: Any) -> tuple[int, int] | None:
        """The nodes that each row of the index points into, or None where PyG would object."""
        ends = (x, x) if isinstance(x, Tensor) else x
        claims: list[Any] = [
            [None if end is None else end.size(self.node_dim) for end in ends],
            size or (None, None),
        ]
        first, second = ([claim[i] for claim in claims if claim[i] is not None] for i in (0, 1))
        if isinstance(x, Tensor):  # It speaks for the sources alone.
            (second if self.flow == "source_to_target" else first).pop(0)
        if isinstance(edges.given, Graph):
            first, second = (
                first or [edges.given.num_nodes[0]],
                second or [edges.given.num_nodes[1]],
            )
        first, second = first or second, second or first
        if first[0] != first[-1] or second[0] != second[-1]:
            return None
        return None if claims_other_counts(edges.given, counts := (first[0], second[0])) else counts

    @with_peers_errors
    def _aggregate(self, edges: Edges, x: Any, weight: Any, size: Any) -> Tensor | None:
        """The aggregated messages, or None if this call is one for PyG."""
        forwards = self.flow == "source_to_target"
        # With two sets, PyG's two versions of `propagate` differ on what the other flow means.
        is_pair = isinstance(x, (tuple, list)) and len(x) == 2 and (forwards or x[0] is x[1])
        rows = x[0] if is_pair else x
        if not (
            are_features(rows)
            and rows.layout is torch.strided
            and rows.device.type in ("cpu", "npu")
        ):
            return None
        if (
            not -rows.dim() <= self.node_dim < rows.dim()
            or (counts := self._counts(edges, x, size)) is None
        ):
            return None
        given = edges.given._edges if isinstance(edges.given, Graph) else edges.given
        if weight is not None:
            shapes = [(given.shape[1],)] + [(given.shape[1], 1)] * (edges.norm is None)
            if not (
                are_features(weight)
                and weight.shape in shapes
                and is_made_of(self.aggr_module, aggregations.OF_WEIGHTED_ROWS)
            ):
                return None
            if weight.requires_grad and not is_additive(self.aggr_module):
                return None  # The gradient of an extreme's weights has no kernel.
        if (
            weight is not None or edges.norm is not None
        ) and self.node_dim % rows.dim() != rows.dim() - 2:
            return None
        if self._is_pygs_sooner(edges.given, x):
            return None
        targets = counts[1] if forwards else counts[0]
        trains_norm = edges.norm is not None and weight is not None and weight.requires_grad
        graph = edges.graph(self, counts, rows.requires_grad or trains_norm)
        if not is_made_of(self.aggr_module, aggregations.OF_WEIGHTED_ROWS):  # It squares the rows.
            rows = of_senders(rows, graph, self.node_dim)
        adjacency = edges.adjacency(graph, targets, None if weight is None else weight.flatten())
        return Reducing(self.aggr_module, adjacency.reduce)(
            rows, given, None, targets, self.node_dim
        )

    def _aggregate_messages(
        self, inputs: Tensor, index: Tensor, ptr: Any = None, dim_size: Any = None
    ) -> Tensor:
        """`aggregate`, which reduces by the Graph's grouping if `index` is its targets."""
        side = int(self.flow == "source_to_target")
        for each in _known_now() or ():
            graph = each.edges.given
            if (
                isinstance(graph, Graph)
                and torch_private.is_plain_eager()
                and inputs.device.type in ("cpu", "npu")
                and are_features(inputs)
                and type(index) is Tensor
                and _is_same_view(index, each.index[side])
                and each.is_unchanged()
                and dim_size == graph.num_nodes[side]
                and self._reduces_by_grouping()
                and not pyg_scatters_sooner(
                    inputs, self.node_dim, dim_size, name_of(self.aggr_module)
                )
            ):
                grouping = graph._by_target if side else graph._by_source

                def reduce(rows: Tensor, name: str, grouping: Any = grouping) -> Tensor:
                    return with_peers_errors(grouped_reduce)(rows, index, dim_size, name, *grouping)

                return Reducing(self.aggr_module, reduce)(
                    inputs, index, ptr, dim_size, self.node_dim
                )
        return type(self)._plain_class.aggregate(self, inputs, index, ptr, dim_size)


@functools.cache
def fused_class(plain: Any) -> type[AnyLayer]:
    @functools.wraps(plain.forward)
    def forward(self: AnyLayer, *args: Any, **kwargs: Any) -> Any:
        return self._forward(args, kwargs)

    parameters = list(inspect.signature(plain.forward).parameters.values())[1:]
    names = [each.name for each in parameters]
    members: dict[str, Any] = {
        "__module__": plain.__module__,
        "__doc__": plain.__doc__,
        "forward": forward,
        # PyG switches a layer between these two when an explainer starts and ends.
        "_orig_propagate": getattr(plain, "_orig_propagate", plain.propagate),
        "_jinja_propagate": AnyLayer.propagate,
        "_plain_class": plain,
        "_kind": kind_of(plain),
        "_message": plain.message,
        "_parameters_of_forward": names,
        "_takes_x_and_edges": is_pygs(plain.forward) and names[1:2] == ["edge_index"],
        "_takes_graph_itself": [
            each.name
            for each in parameters
            if each.name == "graph" or "Graph" in str(each.annotation)
        ],
    }
    if plain.aggregate is _PYGS_AGGREGATE:
        members["aggregate"] = AnyLayer._aggregate_messages
    return type(plain)(plain.__name__, (AnyLayer, plain), members)


def new_layer(plain: type) -> AnyLayer:
    """Pickles name this function, since the fused classes have no name of their own."""
    return object.__new__(fused_class(plain))
