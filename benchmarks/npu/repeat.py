"""The Ascend C kernels of repeat and its gradient, counted on the host model."""

from functools import partial

import torch

import ascend_ragged
from harness import Settings

from .counts import Counts, Targets

# A row is one of the output's last dimension.
TARGETS = Targets(traffic=1.25, transfers=2)

WORKLOADS = [
    (torch.float16, (1024, 1, 32, 1), (1, 1, 1, 2)),
    (torch.float16, (256, 2, 1, 1, 128), (1, 1, 1, 16, 1)),
    (torch.float16, (29, 3, 21, 15), (46, 1, 13, 1, 1)),
    (torch.uint8, (400_000, 3), (1, 3)),
    (torch.float32, (300_000, 1), (1, 3)),
    (torch.float32, (8, 100_003), (2, 2)),
    (torch.float32, (1, 3), (1000, 1000)),
]


def run(settings: Settings) -> None:
    counts = Counts("repeat", "a row")
    generator = torch.Generator().manual_seed(1)
    for dtype, shape, multiples in WORKLOADS:
        name = f"{str(dtype).removeprefix('torch.')} {list(shape)} by {multiples}"
        if not settings.wants_row(name):
            continue
        x = torch.randint(100, shape, generator=generator).to(dtype).to("npu")
        x.requires_grad_(dtype.is_floating_point)
        rows = x.numel() * torch.Size(multiples).numel() // (shape[-1] * multiples[-1])
        # A row larger than UB cannot move in one transfer.
        long_rows = shape[-1] * multiples[-1] * dtype.itemsize > 192 << 10
        targets = Targets(traffic=TARGETS.traffic) if long_rows else TARGETS
        out = counts.add(name, partial(ascend_ragged.repeat, x, multiples), [x], rows, targets)
        if x.requires_grad:
            grad = torch.ones(out.shape, dtype=dtype).to("npu")
            gradient = partial(torch.autograd.grad, out, x, grad)
            counts.add("  its gradient", gradient, [grad], rows, targets)
