"""One call of `aggregate`, and its case table."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch

import ascend_ragged as ragged
from support.accuracy import assert_accurate
from support.ids import ordered, runs, shuffled, skewed, uniform

from . import oracle

REDUCTIONS = ["sum", "mean", "max", "min"]


@dataclass(frozen=True)
class Aggregation:
    x: torch.Tensor
    weight: torch.Tensor | None
    edge_index: torch.Tensor
    reduce: str
    self_loops: bool
    grad: torch.Tensor

    @staticmethod
    def on(src, dst, counts, row=(5,), heads=None, self_loops=False, reduce="sum"):
        """`heads` is the shape of an edge's weight. Multiples of 1/8 tie, and multiply exactly."""
        index = torch.stack([src(), dst()])
        rows = index.shape[1] + min(counts) * self_loops
        x, weight = torch.randn(counts[0], *row), torch.randn(rows, *heads or ())
        if reduce in ("max", "min"):
            x, weight = (8 * x).round() / 8, (8 * weight).round() / 8
        weight = None if heads is None else weight
        return Aggregation(x, weight, index, reduce, self_loops, torch.randn(counts[1], *row))

    @staticmethod
    def random(edges=60, counts=(9, 7), **options):
        ends = (uniform(edges, max(count, 1)) for count in counts)
        return Aggregation.on(*ends, counts, **options)

    def map(self, function):
        weight = None if self.weight is None else function(self.weight)
        return replace(self, x=function(self.x), weight=weight, grad=function(self.grad))

    def call(self, graph, x, weight=None):
        return ragged.aggregate(x, graph, self.reduce, weight=weight, self_loops=self.self_loops)

    def outcome(self, backend, prepared=True, call=None):
        """The result, and the gradients of x and weight."""
        leaves = [backend.put(t).requires_grad_() for t in (self.x, self.weight) if t is not None]
        graph = backend.put(self.edge_index)
        if prepared:
            graph = ragged.Graph(graph, (len(self.x), len(self.grad)))
        out = (call or self.call)(graph, *leaves)
        return out, *torch.autograd.grad(out, leaves, backend.put(self.grad))

    @cached_property
    def expected(self):
        graph = self.edge_index, len(self.grad)
        return oracle.messages(self.x, self.weight, *graph, self.reduce, self.self_loops, self.grad)

    def verify(self, backend, prepared=True, call=None):
        for found, expected in zip(
            self.outcome(backend, prepared, call), self.expected, strict=False
        ):
            assert_accurate(found, expected, self.x.dtype)


def _on(*graph, **options):
    return lambda reduce: Aggregation.on(*graph, **options, reduce=reduce)


def _random(**options):
    return lambda reduce: Aggregation.random(**options, reduce=reduce)


_HUB, _HUB_EDGES = runs(3, 0, 20_000, 1, 2049, 33), 22_086

# These also run in the half types and in float64.
TYPED = {
    "plain": _random(edges=900, counts=(70, 90), row=(72,)),
    "everything": _random(row=(3, 5), heads=(3,), self_loops=True),
}
# These run at every core count.
SEAMS = {
    "a hub of targets": _on(uniform(_HUB_EDGES, 8), shuffled(_HUB), (8, 6), self_loops=True),
    "a hub of sources": _on(_HUB, uniform(_HUB_EDGES, 500), (6, 500), heads=()),
    "skewed": _on(skewed(5000, 900), skewed(5000, 700), (900, 700), row=(16,)),
}
# With a plain index, a CPU sums these without grouping them.
NARROW = {
    "narrow, a hub": _on(uniform(_HUB_EDGES, 6), shuffled(_HUB), (6, 6), row=()),
    "narrow, weighted": _random(edges=300, counts=(40, 40), row=(3,), heads=()),
    "narrow, two heads": _random(edges=300, counts=(400, 400), row=(2, 2), heads=(2,)),
    "narrow, no edges": _random(edges=0, counts=(3, 3), row=(1,)),
}
CASES = (
    TYPED
    | SEAMS
    | NARROW
    | {
        "no edges": _random(edges=0, heads=()),
        "loops alone": _random(edges=0, heads=(), self_loops=True),
        "no nodes": _random(edges=0, counts=(0, 0)),
        "no sources": _random(edges=0, counts=(0, 4)),
        "no targets": _random(edges=0, counts=(4, 0)),
        "no columns": _random(row=(2, 0), heads=(2,)),
        "one dimension": _random(row=(), heads=()),
        "one loop many times": _random(edges=2500, counts=(1, 1), self_loops=True),
        "mostly isolated": _random(edges=150, counts=(4000, 3000)),
        "more targets than loops": _random(edges=90, counts=(5, 200), self_loops=True),
        "sorted": _on(uniform(900, 50), ordered(uniform(900, 70)), (50, 70)),
        "degrees around a batch": _on(uniform(321, 9), runs(63, 64, 65, 0, 129), (9, 5), row=(40,)),
    }
)
for row, heads in [
    ((1,), None), ((17,), ()), ((200,), None), ((1300,), ()), ((8, 16), (8,)), ((70, 1), (70,)),
    ((2, 1100), (2,)), ((4, 2, 3), (4,)),
]:  # fmt: skip
    CASES[f"rows of {row}, weights of {heads}"] = _random(edges=500, row=row, heads=heads)
