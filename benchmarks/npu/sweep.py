"""Looks for the Ascend C kernels' worst cases among the samples of each operator's record."""

import torch
from torch.utils._pytree import tree_leaves

from ascend_ragged._core.registry import operators
from ascend_ragged.check import FAMILIES, Trial, trials
from harness import Settings
from tables import Table

from .counts import BYTES_PER_US, npu_model

SCALES = (1, 10)
LAUNCH_US = 7.0


def _estimate(trial: Trial) -> tuple[float, float]:
    """Microseconds, and their ratio to one launch that only reads the inputs and writes results."""
    args = trial.on("npu")
    with npu_model.record() as record:
        results = operators[trial.record.op].signature.call(*args)
    moved = sum(t.nbytes for t in tree_leaves([args, results]) if torch.is_tensor(t))
    return record.estimated_us, record.estimated_us / (LAUNCH_US + moved / BYTES_PER_US)


def run(family: str, settings: Settings) -> None:
    pairs = zip(*(trials(FAMILIES[family], scale) for scale in SCALES), strict=True)
    rows = [(*_estimate(a), *_estimate(b), str(a)) for a, b in pairs if settings.wants_row(str(a))]
    table = Table(
        f"Sweep of {family} on the host model, worst first",
        ["Workload", "Estimated µs", "Over the floor", "At 10x", "Growth / 10"],
    )
    for us, ratio, us_large, ratio_large, name in sorted(rows, key=lambda r: -max(r[1], r[3])):
        table.add(
            name, f"{us:.1f}", f"{ratio:.1f}", f"{ratio_large:.1f}", f"{us_large / us / 10:.2f}"
        )
