"""Runs an operator on a backend and compares it with the oracle."""

import itertools
import math
from dataclasses import dataclass

import torch

import ascend_ragged
from support.accuracy import assert_accurate

from . import oracle

# One of each element size.
BYTE_TYPES = (torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128)
OTHER_TYPES = (
    *(torch.bool, torch.int8, torch.int16, torch.int32),
    *(torch.bfloat16, torch.float64, torch.complex64, torch.float8_e4m3fn),
)


def random_bits(shape, dtype):
    """Any bit pattern, so that a copy made by arithmetic or through another type shows."""
    result = torch.empty(shape, dtype=dtype)
    result.view(-1).view(torch.uint8).random_(2 if dtype is torch.bool else 256)
    return result


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    found, wanted = (oracle.element_bytes(tensor.cpu()) for tensor in (actual, expected))
    wrong = (found != wanted).any(1).nonzero()[0]
    assert len(wrong) == 0, (
        f"{len(wrong)} of {len(found)} elements differ; the first, at flat position {wrong[0]}, "
        f"has bytes {found[wrong[0]]}, expected {wanted[wrong[0]]}"
    )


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


def verify_repeat(backend, x, multiples):
    assert_same_bits(backend.run(ascend_ragged.repeat, x, multiples), oracle.repeat(x, multiples))


def verify_sum_repeats(backend, shape, multiples, dtype):
    sizes = [1] * (len(multiples) - len(shape)) + list(shape)
    copies = torch.randn([size * n for size, n in zip(sizes, multiples, strict=True)]) + 1
    copies = (copies / max(1, math.prod(multiples) // 1000)).to(dtype)  # The sums fit float16.
    total = backend.run(torch.ops.ascend_ragged._sum_repeats, copies, shape, multiples)
    assert_accurate(total, oracle.sum_repeats(copies, shape, multiples), dtype)


def unpad_arguments(ids, lengths, dtype=torch.int32, token_dtype=torch.int64, flat=False):
    seq_len = torch.tensor(lengths, dtype=dtype)
    columns = (
        (ids.shape[1] - seq_len).cumsum(0).to(dtype),
        torch.tensor([sum(lengths)], dtype=token_dtype),
        seq_len,
    )
    return ids, *(column if flat else column[:, None] for column in columns)


def assert_unpadded(results, ids, lengths, like_offsets):
    kept, before, offsets = oracle.unpad(ids, lengths)
    assert_same_bits(results[0], kept[None])
    assert_same_bits(results[1], before.to(like_offsets.dtype).view(like_offsets.shape))
    assert_same_bits(results[2], offsets.to(like_offsets.dtype)[None])


def verify_unpad(backend, ids, lengths, **options):
    args = unpad_arguments(ids, lengths, **options)
    assert_unpadded(backend.run(ascend_ragged.unpad, *args), ids, lengths, args[1])
    derived = backend.run(ascend_ragged.unpad, ids, None, None, args[3])
    assert_unpadded(derived, ids, lengths, args[3])


def verify_unpad_input(backend, hidden, mask, unused=None):
    tokens, indices, cu_seqlens, longest, used = oracle.unpad_input(hidden, mask, unused)

    def call(*args):
        results = ascend_ragged.unpad_input(*args)
        assert type(results[3]) is int
        assert results[3] == longest
        return results[:3] + results[4:]

    results = backend.run(call, hidden, mask, unused)
    for actual, expected in zip(results, (tokens, indices, cu_seqlens, used), strict=True):
        assert_same_bits(actual, expected)


def verify_pad_input(backend, tokens, indices, batch, seqlen):
    padded = backend.run(ascend_ragged.pad_input, tokens, indices, batch, seqlen)
    assert_same_bits(padded, oracle.pad_input(tokens, indices, batch, seqlen))
