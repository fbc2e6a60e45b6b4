"""What the three attention functions share: their types, graph, loops and dropout."""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.arguments import as_flag, as_float, as_tensor
from .._core.checks import check_dtype, check_float, check_same_device, shape_error
from .._core.dropout import dropout_factors
from ..grouping.graph import Graph, as_graph
from .checks import Shaped, check_shapes
from .inputs import DIFFERENTIABLE, Results, rows_among
from .operators import attention

Attended = Any  # The result, or with `return_weights` the result and the weights.


class Options(NamedTuple):
    self_loops: bool
    dropout_p: float
    dropout_mask: Tensor | None
    return_weights: bool


class Call:
    """`nodes` must be given, and tell the graph's size. Of `others`, only the types matter here."""

    def __init__(
        self, op: str, graph: Any, options: Options, nodes: list[Shaped], **others: Any
    ) -> None:
        given: list[tuple[str, Any]] = [(name, tensor) for name, tensor, _ in nodes]
        given += [(name, tensor) for name, tensor in others.items() if tensor is not None]
        for name, tensor in given:
            check_float(op, name, as_tensor(op, name, tensor))
        self.op = op
        self.sizes: dict[str, int] = {}
        self.dtype = functools.reduce(torch.promote_types, [t.dtype for _, t in given])
        self.wide_type = torch.float64 if self.dtype is torch.float64 else torch.float32
        check_shapes(op, nodes, sizes := self.sizes)
        if "M" not in sizes:
            sizes["M"] = graph.num_nodes[0] if isinstance(graph, Graph) else sizes["N"]
        self.graph = graph = as_graph(op, graph, sizes["M"], sizes["N"])
        self.self_loops = as_flag(op, "self_loops", options.self_loops)
        self.return_weights = as_flag(op, "return_weights", options.return_weights)
        self.edge_rows = graph._by_target.slots.shape[1] if self.self_loops else graph.num_edges
        dropout_p = as_float(op, "dropout_p", options.dropout_p)
        self.dropout = self._dropout(dropout_p, options.dropout_mask, sizes["H"])

    def widened(self, tensor: Any) -> Any:
        """In the type of the arithmetic."""
        is_ready = tensor is None or tensor.dtype is self.wide_type
        return tensor if is_ready else tensor.to(self.wide_type)

    def _dropout(self, p: float, mask: Tensor | None, heads: int) -> Tensor | None:
        op, shape = self.op, (self.edge_rows, heads)
        if not 0 <= p <= 1:
            raise ValueError(f"{op}: dropout_p is {p!r}, expected a value in [0, 1]")
        if mask is None:
            if p == 0:
                return None
            ones = torch.ones(shape, dtype=self.wide_type, device=self.graph.device)
            return dropout_factors(ones, p)
        check_dtype(op, "dropout_mask", as_tensor(op, "dropout_mask", mask), torch.bool)
        check_same_device(op, "dropout_mask", mask, "graph", self.graph._edges)
        if mask.shape != shape:
            raise shape_error(op, "dropout_mask", mask, f"{list(shape)} like the weights")
        return self.widened(mask) * (0 if p == 1 else 1 / (1 - p))

    def attend(
        self, *, factor: float, sums_edges: bool = False, needs_weights: bool = False, **given: Any
    ) -> Results:
        """The operator. `Inputs` names and explains the tensors that it may be given."""
        rows = rows_among(given)
        keeps_rows = self.wide_type is torch.float32 and len({t.dtype for t in rows.values()}) == 1
        floats = [
            rows[name] if keeps_rows and name in rows else self.widened(given.get(name))
            for name in DIFFERENTIABLE
        ]
        return_weights = self.return_weights or needs_weights or "edge_attr" in given
        settings = (factor, self.self_loops, sums_edges, return_weights)
        return Results(*attention(*floats, self.dropout, *self.graph.tensors, *settings))

    def finish(self, out: Tensor, weights: Tensor) -> Attended:
        out = out if out.dtype is self.dtype else out.to(self.dtype)
        return (out, weights.to(self.dtype)) if self.return_weights else out
