"""The Ascend C kernels of unpad, unpad_input and pad_input, counted on the host model."""

from functools import partial

import torch
from torch import Tensor

import ascend_ragged
from harness import Settings
from workloads import random_lengths

from .counts import Counts, Targets

TARGETS = Targets(traffic=1.25, transfers=2)


def _count_unpad(counts: Counts, name: str, batch: int, width: int) -> None:
    lengths = random_lengths(batch, width // 16, width)[:, None]
    ids = torch.arange(batch * width).view(batch, width)
    offsets = (width - lengths).cumsum(0).int()
    inputs = [t.to("npu") for t in (ids, offsets, lengths.sum().view(1, 1), lengths.int())]
    counts.add(name, partial(ascend_ragged.unpad, *inputs), inputs, batch, TARGETS)


def _count_rows(counts: Counts, name: str, hidden: Tensor) -> None:
    batch, width = hidden.shape[:2]
    lengths = random_lengths(batch, width // 16, width)
    mask = torch.arange(width) < lengths[:, None]
    total, kept = int(lengths.sum()), hidden[mask]  # Only the kept rows count as input.
    hidden, mask = hidden.to("npu"), mask.to("npu")

    def pack() -> list[Tensor]:
        results = ascend_ragged.unpad_input(hidden, mask, total_tokens=total, max_seqlen=width)
        return [result for result in results if isinstance(result, Tensor)]

    tokens, indices, *_ = counts.add(f"unpad_input, {name}", pack, [kept, mask], total, TARGETS)
    restore = partial(ascend_ragged.pad_input, tokens, indices, batch, width)
    counts.add(f"pad_input, {name}", restore, [tokens, indices], total, TARGETS)


def run(settings: Settings) -> None:
    counts = Counts("Removing and restoring padding", "a row")
    for batch, width in ((64, 4096), (512, 512), (20_000, 32)):
        if settings.wants_row(name := f"unpad, [{batch}, {width}]"):
            _count_unpad(counts, name, batch, width)
    for dtype, shape in ((torch.bfloat16, [16, 512, 1024]), (torch.int64, [512, 1024])):
        name = f"{str(dtype).removeprefix('torch.')} {shape}"
        if settings.wants_row(f"unpad_input, {name}"):
            _count_rows(counts, name, torch.ones(shape, dtype=dtype))
