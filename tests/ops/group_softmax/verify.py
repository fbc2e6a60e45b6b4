"""Lets one test cover both ways of naming the groups: by index and by ptr."""

from dataclasses import dataclass
from functools import cached_property

import torch

import ascend_ragged
from support.accuracy import assert_accurate

from . import oracle


@dataclass(frozen=True)
class Form:
    name: str

    def __str__(self):
        return self.name

    def groups(self, index, segments=None):
        """The tensor that names the groups. For ptr, `index` is sorted."""
        if self is BY_INDEX:
            return index
        if segments is None:
            segments = int(index[-1]) + 1 if len(index) else 0
        return torch.searchsorted(index.long(), torch.arange(segments + 1)).to(index.dtype)

    def random_index(self, edges, nodes):
        index = torch.randint(nodes, (edges,))
        return index if self is BY_INDEX else index.sort().values

    def softmax(self, src, groups, nodes=None):
        if self is BY_INDEX:
            return ascend_ragged.graph_softmax(src, groups, nodes)
        return ascend_ragged.segment_softmax(src, groups)

    def gradient(self, groups, y, g, nodes=None):
        if self is BY_INDEX:
            return ascend_ragged.graph_softmax_grad(groups, y, g, nodes)
        return ascend_ragged.segment_softmax_grad(groups, y, g)

    def log_softmax(self, src, groups, nodes=None):
        if self is BY_INDEX:
            return ascend_ragged.graph_log_softmax(src, groups, nodes)
        return ascend_ragged.segment_log_softmax(src, groups)

    def log_gradient(self, groups, y, g, nodes=None):
        if self is BY_INDEX:
            return torch.ops.ascend_ragged._graph_log_softmax_grad(groups, y, g, nodes)
        return torch.ops.ascend_ragged._segment_log_softmax_grad(groups, y, g)


BY_INDEX, BY_PTR = FORMS = Form("index"), Form("ptr")


class Problem:
    """Inputs for a softmax and for its gradient, with the oracle's answers."""

    def __init__(self, src, index, nodes=None, grad_output=None):
        self.src, self.index, self.nodes = src, index, nodes
        self.softmax = oracle.softmax(src, index)
        self.y = self.softmax.values.to(src.dtype)
        # The offset keeps a group's sum of y * g far from 0, where an error in it would not show.
        self.g = (torch.randn(src.shape) + 1).to(src.dtype) if grad_output is None else grad_output
        self.gradient = oracle.softmax_grad(index, self.y, self.g)

    def verify(self, backend, form, index_dtype=torch.int64):
        groups = form.groups(self.index.to(index_dtype), self.nodes)
        y = backend.run(form.softmax, self.src, groups, self.nodes)
        assert_accurate(y, self.softmax, self.src.dtype)
        grad = backend.run(form.gradient, groups, self.y, self.g, self.nodes)
        assert_accurate(grad, self.gradient, self.src.dtype)

    @cached_property
    def _logs(self):
        expected = oracle.log_softmax(self.src, self.index)
        y = expected.values.to(self.src.dtype)
        return expected, y, oracle.log_softmax_grad(self.index, y, self.g)

    def verify_log(self, backend, form, index_dtype=torch.int64):
        groups = form.groups(self.index.to(index_dtype), self.nodes)
        expected, y, gradient = self._logs
        actual = backend.run(form.log_softmax, self.src, groups, self.nodes)
        assert_accurate(actual, expected, y.dtype)
        assert not (actual > 0).any()
        assert_accurate(
            backend.run(form.log_gradient, groups, y, self.g, self.nodes), gradient, y.dtype
        )
