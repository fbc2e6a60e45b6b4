"""What the three attention functions share: their types, graph, loops and dropout."""

import functools
from typing import Any

import torch
from torch import Tensor

from .._core.arguments import as_flag, as_float, as_tensor
from .._core.checks import check_dtype, check_float, check_same_device, shape_error
from ..grouping.graph import Graph
from .dropout import dropout_factors
from .inputs import Inputs, Results
from .operators import attention

Attended = Any  # The result, or with `return_weights` the result and the weights.


def promoted_type(op: str, required: dict[str, Any], **optional: Any) -> torch.dtype:
    """Also checks that each is a float tensor."""
    given = {**required, **{name: t for name, t in optional.items() if t is not None}}
    for name, tensor in given.items():
        check_float(op, name, as_tensor(op, name, tensor))
    return functools.reduce(torch.promote_types, [tensor.dtype for tensor in given.values()])


class Call:
    def __init__(
        self,
        op: str,
        dtype: torch.dtype,
        graph: Graph,
        *,
        heads: int,
        self_loops: bool,
        dropout_p: float,
        dropout_mask: Tensor | None,
        return_weights: bool,
    ) -> None:
        self.op, self.dtype, self.graph = op, dtype, graph
        self.self_loops = as_flag(op, "self_loops", self_loops)
        self.return_weights = as_flag(op, "return_weights", return_weights)
        self.edge_rows = graph._by_target.slots.shape[1] if self.self_loops else graph.num_edges
        self.dropout = self._dropout(as_float(op, "dropout_p", dropout_p), dropout_mask, heads)

    def widened(self, tensor: Any) -> Any:
        """In the type of the arithmetic."""
        return None if tensor is None else tensor.to(torch.promote_types(self.dtype, torch.float32))

    def _dropout(self, p: float, mask: Tensor | None, heads: int) -> Tensor | None:
        op, shape = self.op, (self.edge_rows, heads)
        if not 0 <= p <= 1:
            raise ValueError(f"{op}: dropout_p is {p!r}, expected a value in [0, 1]")
        if mask is None:
            if p == 0:
                return None
            dtype = torch.promote_types(self.dtype, torch.float32)
            return dropout_factors(torch.ones(shape, dtype=dtype, device=self.graph.device), p)
        check_dtype(op, "dropout_mask", as_tensor(op, "dropout_mask", mask), torch.bool)
        check_same_device(op, "dropout_mask", mask, "graph", self.graph._edges)
        if mask.shape != shape:
            raise shape_error(op, "dropout_mask", mask, f"{list(shape)} like the weights")
        return self.widened(mask) * (0 if p == 1 else 1 / (1 - p))

    def attend(
        self,
        *,
        target: Tensor,
        source: Tensor,
        factor: float,
        value: Tensor | None = None,
        att: Tensor | None = None,
        bias: Tensor | None = None,
        edge_term: Tensor | None = None,
        edge_attr: Tensor | None = None,
        edge_query: Tensor | None = None,
        sums_edges: bool = False,
        needs_weights: bool = False,
    ) -> Results:
        """The operator. `Inputs` explains its arguments."""
        edge_index, by_target, target_ptr, by_source, source_ptr = self.graph.tensors
        inputs = Inputs(
            target=self.widened(target),
            source=self.widened(source),
            value=self.widened(value),
            att=self.widened(att),
            bias=self.widened(bias),
            edge_term=self.widened(edge_term),
            edge_attr=self.widened(edge_attr),
            edge_query=edge_query,
            dropout=self.dropout,
            edge_index=edge_index,
            by_target=by_target,
            target_ptr=target_ptr,
            by_source=by_source,
            source_ptr=source_ptr,
            factor=factor,
            self_loops=self.self_loops,
            sums_edges=sums_edges,
            return_weights=self.return_weights or needs_weights or edge_attr is not None,
        )
        return Results(*attention(*inputs))

    def finish(self, out: Tensor, weights: Tensor) -> Attended:
        out = out.to(self.dtype)
        return (out, weights.to(self.dtype)) if self.return_weights else out
