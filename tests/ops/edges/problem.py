"""One graph with inputs for both operators, and the oracle's answers."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch

from ascend_ragged import edge_aggregate, edge_dot
from support.accuracy import assert_accurate

from . import oracle


@dataclass(frozen=True)
class Problem:
    """`weight` has the shape of edge_dot's result and `query` that of edge_aggregate's, so each
    also serves as that result's gradient."""

    weight: torch.Tensor  # [E, H]
    query: torch.Tensor  # [targets, H, D]
    value: torch.Tensor  # [sources, H, D]; also the key.
    src: torch.Tensor
    dst: torch.Tensor

    @staticmethod
    def on(dst, targets, sources, heads, depth, draw=torch.randn):
        return Problem(
            draw((len(dst), heads)),
            draw((targets, heads, depth)),
            draw((sources, heads, depth)),
            torch.randint(max(sources, 1), dst.shape),
            dst,
        )

    @staticmethod
    def random(edges=200, targets=30, sources=19, heads=3, depth=5):
        return Problem.on(torch.randint(targets, (edges,)), targets, sources, heads, depth)

    def to(self, dtype, value_dtype=None):
        value = self.value.to(value_dtype or dtype)
        return replace(self, weight=self.weight.to(dtype), query=self.query.to(dtype), value=value)

    def with_ids(self, src_dtype, dst_dtype):
        return replace(self, src=self.src.to(src_dtype), dst=self.dst.to(dst_dtype))

    def with_sorted_targets(self):
        return replace(self, dst=self.dst.sort().values)

    @property
    def dtype(self):
        return torch.promote_types(self.weight.dtype, self.value.dtype)

    @property
    def aggregate_args(self):
        return self.weight, self.value, self.src, self.dst, len(self.query)

    @property
    def dot_args(self):
        return self.query, self.value, self.src, self.dst

    @cached_property
    def aggregate(self):
        return oracle.aggregate(*self.aggregate_args)

    @cached_property
    def dot(self):
        return oracle.dot(*self.dot_args)

    def results(self, backend):
        return (
            backend.run(edge_aggregate, *self.aggregate_args),
            backend.run(edge_dot, *self.dot_args),
        )

    def verify(self, backend):
        for actual, expected in zip(self.results(backend), (self.aggregate, self.dot), strict=True):
            assert_accurate(actual, expected, self.dtype)

    def verify_with_gradients(self, backend, aggregate=edge_aggregate, dot=edge_dot):
        for op, args, expected, g, expected_grads in (
            (aggregate, self.aggregate_args, self.aggregate, self.query, oracle.aggregate_grads),
            (dot, self.dot_args, self.dot, self.weight, oracle.dot_grads),
        ):
            a, b, *rest = map(backend.put, args)
            result = op(a.requires_grad_(), b.requires_grad_(), *rest)
            assert_accurate(result, expected, self.dtype)
            result.backward(backend.put(g.to(self.dtype)))
            for leaf, wanted in zip((a, b), expected_grads(*args[:4], g), strict=True):
                assert_accurate(leaf.grad, wanted, leaf.dtype)
