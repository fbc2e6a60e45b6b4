"""Runs an operator on a backend and compares it with the oracle."""

import math

import torch

import ascend_ragged
from support.accuracy import assert_accurate
from support.bits import assert_same_bits

from . import oracle


def verify_repeat(backend, x, multiples):
    assert_same_bits(backend.run(ascend_ragged.repeat, x, multiples), oracle.repeat(x, multiples))


def verify_sum_repeats(backend, shape, multiples, dtype):
    sizes = [1] * (len(multiples) - len(shape)) + list(shape)
    copies = torch.randn([size * n for size, n in zip(sizes, multiples, strict=True)]) + 1
    copies = (copies / max(1, math.prod(multiples) // 1000)).to(dtype)  # The sums fit float16.
    total = backend.run(torch.ops.ascend_ragged._sum_repeats, copies, shape, multiples)
    assert_accurate(total, oracle.sum_repeats(copies, shape, multiples), dtype)
