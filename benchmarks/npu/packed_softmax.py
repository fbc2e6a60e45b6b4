"""The Ascend C kernel of fast_softmax and its gradient, counted on the host model."""

from functools import partial

import torch

import ascend_ragged
from harness import Settings
from workloads import LONG_LENGTHS, random_lengths

from .counts import Counts, Targets

SCALE = 0.125
# One transfer a row for each tensor.
FORWARD = Targets(traffic=1.25, transfers=2)
BACKWARD = Targets(traffic=1.25, transfers=3)


def _count(counts: Counts, name: str, lengths: list[int], heads: int) -> None:
    elements, rows = heads * sum(length**2 for length in lengths), heads * sum(lengths)
    generator = torch.Generator().manual_seed(1)
    x = torch.randn(elements, generator=generator).half().to("npu")
    softmax = partial(ascend_ragged.fast_softmax, x, lengths, heads, scale=SCALE)
    y = counts.add(f"{name}, forward", softmax, [x], rows, FORWARD)
    counts.add(f"{name}, causal", partial(softmax, causal=True), [x], rows, FORWARD)
    gradient = partial(ascend_ragged.fast_softmax_grad, y, x, lengths, heads, scale=SCALE)
    counts.add(f"{name}, gradient", gradient, [y, x], rows, BACKWARD)


def run(settings: Settings) -> None:
    counts = Counts("fast_softmax, float16", "a row")
    for name, lengths, heads in (
        ("32 of 16..127, 12 heads", random_lengths(32, 16, 127).tolist(), 12),
        ("6 of 140..1692, 8 heads", LONG_LENGTHS, 8),
        ("5,000 of 1..8, 12 heads", random_lengths(5000, 1, 8).tolist(), 12),
    ):
        if settings.wants_row(name):
            _count(counts, name, lengths, heads)
