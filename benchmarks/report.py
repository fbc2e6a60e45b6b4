"""Writes docs/figures.md and the README's chart from the results that `make figures` saved."""

import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
RESULTS = Path(__file__).parent / "results"
RACE_COLUMNS = ["Workload", "Ours, ms", "Peers, ms", "Speed-up", "Over a copy", "With tcmalloc"]


def _markdown(title: str, rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _page(cpu: dict[str, Any], tcmalloc: dict[str, Any], model: dict[str, Any]) -> str:
    preloaded = {(race["table"], race["cells"][0]): race["cells"][3] for race in tcmalloc["races"]}
    races: dict[str, list[list[str]]] = {}
    for race in cpu["races"]:
        cells = [*race["cells"], preloaded.get((race["table"], race["cells"][0]), "")]
        races.setdefault(race["table"], [RACE_COLUMNS]).append(cells)
    return "\n".join(
        [
            "# Figures\n\n`make figures` writes this page. [Benchmarks](benchmarks.md) gives the "
            "method, the machine and the causes of the misses.\n",
            f"## CPU, measured\n\n{cpu['setup']}.\n",
            *(_markdown(*table) for table in (races | cpu["tables"]).items()),
            "## Ascend C, counted and estimated\n\n**Nothing here ran on an NPU.**\n",
            *(_markdown(*table) for table in model["tables"].items()),
        ]
    )


def _draw(races: list[dict[str, Any]]) -> None:
    """A row for each table, and in it a mark for each speed-up that has a target."""
    rows: dict[str, list[dict[str, Any]]] = {}
    for race in races:
        marks = [mark for mark in race["speedups"] if (mark["target"] or 0) >= 1]
        if marks:
            rows.setdefault(race["table"].partition(":")[0], []).extend(marks)
    # With text as text and fixed ids, the file is small and changes only when the figures do.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    plt.rcParams["figure.constrained_layout.w_pad"] = 0.2  # A browser may draw the labels wider.
    figure, axes = plt.subplots(figsize=(8, 1.3 + 0.32 * len(rows)), layout="constrained")
    styles = {True: ("target met", "o", "#2a6fb0"), False: ("target missed", "x", "#b5532a")}
    for met, (label, marker, colour) in styles.items():
        points = [
            (mark["by"], row)
            for row, marks in enumerate(rows.values())
            for mark in marks
            if (mark["by"] >= mark["target"]) == met
        ]
        xs, ys = [x for x, _ in points], [y for _, y in points]
        axes.scatter(xs, ys, label=label, marker=marker, color=colour, alpha=0.8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks([1, 3, 10, 30, 100], ["1x", "3x", "10x", "30x", "100x"])
    axes.set_yticks(range(len(rows)), list(rows))
    figure.suptitle("Speed-up over the peer on two CPU cores, a mark for each workload")
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    runs = [
        json.loads((RESULTS / f"{name}.json").read_text()) for name in ("cpu", "tcmalloc", "model")
    ]
    (DOCS / "figures.md").write_text(_page(*runs))
    _draw(runs[0]["races"])
