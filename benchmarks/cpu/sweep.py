"""Looks for the CPU kernels' worst cases among the samples of each operator's record."""

from functools import partial

from ascend_ragged._core.registry import operators
from ascend_ragged.check import FAMILIES, Trial, trials
from harness import Settings, median_seconds
from tables import Table, milliseconds

SCALES = (3, 30)
SHARE_OF_SECONDS = 0.05  # There are many rows, and only large differences matter here.


def _seconds(trial: Trial, settings: Settings) -> list[float]:
    operator = operators[trial.record.op]
    calls = [partial(form, *trial.args) for form in (operator.signature.call, operator.portable)]
    return median_seconds(calls, settings.seconds * SHARE_OF_SECONDS)


def run(family: str, settings: Settings) -> None:
    rows = []
    for usual, large in zip(*(trials(FAMILIES[family], scale) for scale in SCALES), strict=True):
        if settings.wants_row(str(usual)):
            (ours, plain), (ours_large, plain_large) = (
                _seconds(t, settings) for t in (usual, large)
            )
            rows.append((plain / ours, plain_large / ours_large, ours, ours_large, str(usual)))
    table = Table(
        f"Sweep of {family} on the CPU, worst first",
        ["Workload".ljust(60), "Ours, ms", "Over the portable form", "At 10x", "Growth / 10"],
    )
    for gain, gain_large, ours, ours_large, name in sorted(rows, key=lambda row: min(row[:2])):
        growth = ours_large / ours / 10
        table.add(name, milliseconds(ours), f"{gain:.2f}", f"{gain_large:.2f}", f"{growth:.2f}")
