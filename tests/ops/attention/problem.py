"""One call of an attention function, and the oracle's answers to it."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch

import ascend_ragged as ragged
from support.accuracy import assert_accurate

from . import oracle

KINDS = ["dot", "gat", "gatv2"]
# The optional tensors that each kind takes.
EXTRAS = {
    "dot": ("bias", "edge_to_key", "edge_to_value"),
    "gat": ("bias",),
    "gatv2": ("edge_term",),
}
_FUNCTIONS = {
    "dot": ragged.graph_attention,
    "gat": ragged.gat_attention,
    "gatv2": ragged.gatv2_attention,
}


@dataclass(frozen=True)
class Problem:
    kind: str
    floats: dict
    edge_index: torch.Tensor
    counts: tuple
    grads: tuple  # Of the result and of the weights.
    factor: float = 0.25
    self_loops: bool = False
    dropout_p: float = 0.0
    return_weights: bool = False

    @staticmethod
    def on(
        kind,
        edge_index,
        counts,
        heads=3,
        depth=5,
        value_depth=None,
        columns=6,
        extras=(),
        **options,
    ):
        (m, n), wide = counts, depth if kind == "gatv2" or value_depth is None else value_depth
        rows = edge_index.shape[1] + min(counts) * options.get("self_loops", False)
        shapes = {
            "dot": {
                "query": (n, heads, depth),
                "key": (m, heads, depth),
                "value": (m, heads, wide),
            },
            "gat": {
                "source_score": (m, heads),
                "target_score": (n, heads),
                "value": (m, heads, wide),
            },
            "gatv2": {
                "source": (m, heads, depth),
                "target": (n, heads, depth),
                "att": (heads, depth),
            },
        }[kind]
        optional = {
            "bias": (rows, heads),
            "edge_term": (rows, heads, depth),
            "edge_to_key": (heads * depth, columns),
            "edge_to_value": (heads * wide, columns),
        }
        shapes |= {name: optional[name] for name in extras if name in EXTRAS[kind]}
        if {"edge_to_key", "edge_to_value"} & set(shapes):
            shapes["edge_attr"] = rows, columns
        floats = {name: torch.randn(shape) for name, shape in shapes.items()}
        for name in {"att", "query", "edge_to_key"} & set(floats):  # Scores stay near 1.
            floats[name] /= max(floats[name].shape[-1], 1) ** 0.5
        grads = torch.randn(n, heads, wide), torch.randn(rows, heads)
        return Problem(kind, floats, edge_index, counts, grads, **options)

    @staticmethod
    def random(kind, edges=60, counts=(9, 7), **options):
        ends = [torch.randint(max(count, 1), (edges,)) for count in counts]
        return Problem.on(kind, torch.stack(ends), counts, **options)

    @staticmethod
    def with_everything(kind, **options):
        flags = {"extras": EXTRAS[kind], "self_loops": True, "return_weights": True}
        return Problem.random(kind, **flags | options)

    def to(self, dtype):
        floats = {name: t.to(dtype) for name, t in self.floats.items()}
        return replace(self, floats=floats, grads=tuple(g.to(dtype) for g in self.grads))

    def with_floats(self, **floats):
        return replace(self, floats=self.floats | floats)

    def call(self, floats, graph):
        """Returns the result, and the weights if those are asked for."""
        results = _FUNCTIONS[self.kind](
            graph=graph,
            self_loops=self.self_loops,
            dropout_p=self.dropout_p,
            return_weights=self.return_weights,
            **{"scale" if self.kind == "dot" else "negative_slope": self.factor},
            **floats,
        )
        return results if self.return_weights else (results,)

    def outcome(self, backend, prepared=True, call=None):
        """The results, and the gradients by name."""
        floats = {name: backend.put(t).requires_grad_() for name, t in self.floats.items()}
        index = backend.put(self.edge_index)
        torch.default_generator.manual_seed(1)
        results = (call or self.call)(
            floats, ragged.Graph(index, self.counts) if prepared else index
        )
        grads = [backend.put(grad) for grad in self.grads[: len(results)]]
        found = torch.autograd.grad(results, list(floats.values()), grads, allow_unused=True)
        return results, dict(zip(floats, found, strict=True))

    def expected(self, keep=1.0):
        grads = self.grads[0], self.grads[1] * self.return_weights
        graph = self.edge_index, self.counts
        return oracle.attention(
            self.kind, self.floats, *graph, self.factor, self.self_loops, keep, grads
        )

    @cached_property
    def _without_dropout(self):
        return self.expected()

    def _with_dropout(self, backend):
        torch.default_generator.manual_seed(1)
        ones = backend.put(torch.ones(self.grads[1].shape))
        kept = torch.nn.functional.dropout(ones, self.dropout_p).cpu() != 0
        return self.expected(kept.double() / (1 - self.dropout_p or 1))

    def verify(self, backend, prepared=True, call=None, gradients=True):
        *expected, expected_grads = (
            self._with_dropout(backend) if self.dropout_p else self._without_dropout
        )
        results, found = self.outcome(backend, prepared, call)
        dtype = self.grads[0].dtype
        for result, wanted in zip(results, expected, strict=False):
            assert result.is_contiguous()
            assert_accurate(result, wanted, dtype)
        for name in found if gradients is True else gradients or ():
            assert_accurate(found[name], expected_grads[name], dtype)
