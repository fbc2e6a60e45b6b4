"""Runs an operator on a backend and compares it with the oracle."""

import itertools
from dataclasses import dataclass

import torch

import ascend_ragged
from support.accuracy import assert_accurate

from . import oracle


def element_count(lengths, heads):
    return heads * sum(n * n for n in lengths)


@dataclass(frozen=True)
class Form:
    """Lets one test cover both ways of giving the lengths: in a list and in a tensor."""

    name: str

    def __str__(self):
        return self.name

    def lengths(self, lengths, dtype=torch.int32):
        if self is FAST:
            return list(lengths)
        return torch.tensor([0, *itertools.accumulate(lengths)], dtype=dtype)

    @property
    def softmax(self):
        return getattr(ascend_ragged, f"{self.name}_softmax")

    @property
    def gradient(self):
        return getattr(ascend_ragged, f"{self.name}_softmax_grad")


FAST, VARLEN = FORMS = Form("fast"), Form("varlen")


class Scores:
    """Inputs for a softmax and for its gradient, with the oracle's answers."""

    def __init__(self, x, lengths, heads, scale=1.0, causal=False, g=None):
        self.x, self.lengths, self.heads, self.scale, self.causal = x, lengths, heads, scale, causal
        self.softmax = oracle.softmax(x, lengths, heads, scale, causal)
        self.y = self.softmax.values.to(x.dtype)
        # The offset keeps a row's sum of y * g far from 0, where an error in it would not show.
        self.g = (torch.randn(x.shape) + 1).to(x.dtype) if g is None else g
        self.gradient = oracle.softmax_grad(self.y, self.g, lengths, heads, scale)

    @classmethod
    def random(cls, lengths, heads, dtype=torch.float32, **options):
        return cls(torch.randn(element_count(lengths, heads)).to(dtype), lengths, heads, **options)

    def verify(self, backend, form, index_dtype=torch.int32):
        blocks = form.lengths(self.lengths, index_dtype), self.heads
        y = backend.run(form.softmax, self.x, *blocks, scale=self.scale, causal=self.causal)
        assert_accurate(y, self.softmax, self.x.dtype)
        grad = backend.run(form.gradient, self.y, self.g, *blocks, scale=self.scale)
        assert_accurate(grad, self.gradient, self.x.dtype)
