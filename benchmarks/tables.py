"""Prints results as Markdown, and keeps them for `--json`."""

from collections.abc import Iterable, Sequence
from typing import Any

RESULTS: dict[str, Any] = {"races": [], "tables": {}}


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def judged(value: float, bound: float | None, *, at_least: bool = False) -> str:
    if bound is None:
        return f"{value:.3g}"
    met = value >= bound if at_least else value <= bound
    return (
        f"{value:.3g} {'≥' if at_least else '≤'} {bound:g}"
        if met
        else f"**{value:.3g}** MISSED {bound:g}"
    )


class Table:
    """Prints a row as soon as it is known. A table without rows prints nothing."""

    def __init__(self, title: str, columns: Sequence[str]) -> None:
        self._title = title
        self._rows = [[column.strip() for column in columns]]
        self._widths = [44, *(max(len(column), 10) for column in columns[1:])]

    def add(self, *cells: str) -> None:
        if len(self._rows) == 1:
            print(f"\n{self._title}\n")
            self._print(self._rows[0])
            self._print("-" * width for width in self._widths)
            RESULTS["tables"][self._title] = self._rows
        self._rows.append(list(cells))
        self._print(cells)

    def _print(self, cells: Iterable[str]) -> None:
        padded = (cell.ljust(width) for cell, width in zip(cells, self._widths, strict=True))
        print("|", " | ".join(padded), "|", flush=True)
