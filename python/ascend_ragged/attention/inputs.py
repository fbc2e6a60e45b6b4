"""What the one operator behind the three kinds of attention takes and gives."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..grouping.operands import GRAPH_SCHEMA, GraphOperands

SCHEMA = (
    "Tensor target, Tensor source, Tensor? value, Tensor? att, Tensor? bias, Tensor? edge_term, "
    f"Tensor? edge_attr, Tensor? edge_query, Tensor? keep, {GRAPH_SCHEMA}, float factor, "
    "bool self_loops, bool sums_edges, bool return_weights"
)


class Inputs(NamedTuple):
    """In the order of SCHEMA. Floats are of `wide_type`, but rows may share a half type."""

    target: Tensor  # query [N, H, D], target_score [N, H], or target [N, H, D]
    source: Tensor  # key, source_score, or source
    value: Tensor | None  # [M, H, Dv]. GATv2 has none, and its sources serve.
    att: Tensor | None  # [H, D], for GATv2
    bias: Tensor | None  # [E, H]
    edge_term: Tensor | None  # [E, H, D], for GATv2
    edge_attr: Any  # [E, C], or None
    edge_query: Tensor | None  # [H, N, C]. Its dot product with edge_attr adds to the score.
    dropout: Tensor | None  # [E, H], factors for the weights. Stored programs call it `keep`.
    edge_index: Tensor | None  # This and the next four are those of GraphOperands.
    by_target: Tensor
    target_ptr: Tensor
    by_source: Tensor | None
    source_ptr: Tensor | None
    factor: float  # The scale of a dot product, or else the negative slope.
    self_loops: bool
    sums_edges: bool  # Whether to sum edge_attr with the weights too.
    return_weights: bool

    @property
    def op(self) -> str:
        if self.att is not None:
            return "gatv2_attention"
        return "gat_attention" if self.target.dim() == 2 else "graph_attention"

    @property
    def messages(self) -> Tensor:
        return self.source if self.value is None else self.value

    @property
    def wide_type(self) -> torch.dtype:
        """That of the arithmetic, and of the results."""
        return torch.promote_types(self.messages.dtype, torch.float32)

    def widened(self) -> "Inputs":
        rows = rows_among(self._asdict())
        return self._replace(**{name: t.to(self.wide_type) for name, t in rows.items()})

    @property
    def graph(self) -> GraphOperands:
        counts = self.source.shape[0], self.target.shape[0]
        return GraphOperands(*self[9:14], *counts, self.self_loops)


DIFFERENTIABLE = Inputs._fields[:8]


def rows_among(given: dict[str, Any]) -> dict[str, Any]:
    """The operands that have features for each head."""
    named = {name: given.get(name) for name in ("target", "source", "value", "edge_term")}
    return {name: t for name, t in named.items() if t is not None and t.dim() == 3}


class Results(NamedTuple):
    """One that was not asked for has no elements. The last two only serve the backward pass."""

    out: Tensor  # [N, H, Dv]
    edge_sums: Tensor  # [H, N, C]
    weights: Tensor  # [E, H]
    shift: Tensor  # [N, H], the highest score. A node without edges has -inf.
    total: Tensor  # [N, H], the sum of exp(score - shift), or 1 in place of 0.


class Upstream(NamedTuple):
    """What the backward operator takes after the Inputs."""

    out: Tensor
    weights: Tensor
    shift: Tensor
    total: Tensor
    grad_out: Tensor
    grad_sums: Tensor | None
    grad_weights: Tensor | None
    wants_edge_attr: bool


UPSTREAM_SCHEMA = (
    "Tensor out, Tensor weights, Tensor shift, Tensor total, Tensor grad_out, Tensor? grad_sums, "
    "Tensor? grad_weights, bool wants_edge_attr"
)

Gradients = dict[str, Tensor]  # By the names in DIFFERENTIABLE.
