"""Looks for the CPU kernels' worst cases: each workload at its usual size and at ten times that."""

from collections.abc import Sequence

import sweep_rows
from harness import Settings, Table, milliseconds

SCALES = (1, 10)
# There are many rows, and only large differences matter here.
SHARE_OF_SECONDS = 0.1


def run(settings: Settings, families: Sequence[str]) -> None:
    print("Growth is the time at 10x over ten times that at 1x, for us and for a copy.")
    columns = ["Workload", "Ours", "Speed-up", "Ours, 10x", "Speed-up", "Growth", "Copy's growth"]
    for family in families:
        results = []
        for name, contest in sweep_rows.FAMILIES[family]():
            if settings.wants_row(name):
                usual, large = (
                    contest(n).race(settings.seconds * SHARE_OF_SECONDS) for n in SCALES
                )
                results.append((min(usual.speedup, large.speedup), name, usual, large))
        table = Table(f"Sweep of the {family} operators, worst first", columns)
        for _, name, usual, large in sorted(results, key=lambda result: result[0]):
            table.add(
                name,
                *(
                    cell
                    for t in (usual, large)
                    for cell in (milliseconds(t.ours), f"{t.speedup:.2f}x")
                ),
                f"{large.ours / usual.ours / 10:.2f}",
                f"{large.copy / usual.copy / 10:.2f}",
            )
