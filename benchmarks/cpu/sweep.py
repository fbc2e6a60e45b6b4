"""Looks for the CPU kernels' worst cases among the samples of each operator's record."""

from functools import partial
from typing import NamedTuple

from ascend_ragged._core.registry import operators
from ascend_ragged.check import FAMILIES, Trial, trials
from harness import Call, Settings, median_seconds, peak_bytes
from tables import Table, milliseconds

SCALES = (3, 30)
SHARE_OF_SECONDS = 0.05  # There are many rows, and only large differences matter here.


class Measures(NamedTuple):
    seconds: float
    gain: float  # Over the portable form.
    peak: int


def _measure(trial: Trial, settings: Settings) -> Measures:
    operator = operators[trial.record.op]
    forms = operator.signature.call, operator.portable
    calls: list[Call] = [partial(form, *trial.args) for form in forms]
    ours, portable = median_seconds(calls, settings.seconds * SHARE_OF_SECONDS)
    return Measures(ours, portable / ours, max(peak_bytes(calls[0]), 1))


def run(family: str, settings: Settings) -> None:
    pairs = zip(*(trials(FAMILIES[family], scale) for scale in SCALES), strict=True)
    rows = [
        (str(usual), _measure(usual, settings), _measure(large, settings))
        for usual, large in pairs
        if settings.wants_row(str(usual))
    ]
    columns = ["Ours, ms", "Over the portable form", "At 10x", "Time's growth", "Memory's growth"]
    table = Table(f"Sweep of {family} on the CPU, worst first", ["Workload".ljust(60), *columns])
    for name, usual, large in sorted(rows, key=lambda row: min(row[1].gain, row[2].gain)):
        ratios = usual.gain, large.gain, large.seconds / usual.seconds, large.peak / usual.peak
        table.add(name, milliseconds(usual.seconds), *(f"{ratio:.2f}" for ratio in ratios))
