"""Writes docs/figures.md and the README's chart from the results that `make figures` saved."""

import json
import statistics
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from headlines import HEADLINES
from tables import milliseconds

DOCS = Path(__file__).parents[1] / "docs"
RESULTS = Path(__file__).parent / "results"
NO_SLOWER = 0.95
OURS = "#2a6fb0"
NPU_TABLES = {  # How each title starts, and the columns to show.
    "A training step with a Graph": ["launches", "estimated µs", "built-ins left out"],
    "Graph softmax with backward": ["estimated µs"],
    "token_logprobs with entropy": ["estimated µs", "in reads at 1.4 TB/s"],
    "bfloat16 [96, 49152]": ["estimated µs", "reads of the logits"],
}
Race = dict[str, Any]


def _markdown(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _headlines(run: dict[str, Any]) -> dict[str, Race]:
    races = {race["headline"]: race for race in run["races"]}
    return {label: races[label] for label in HEADLINES}


def _gains(race: Race) -> tuple[float, float]:
    """Over the usual peer, which comes first, and over the fastest."""
    seconds = list(race["peers"].values())
    return seconds[0] / race["ours"], min(seconds) / race["ours"]


def _times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.1f}x"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.{0 if size >= 1e7 else 2}f}"


def _gain_rows(races: dict[str, Race]) -> list[list[str]]:
    rows = [["Workload", "Ours, ms", "Peer", "Speed-up", "Over the fastest", "Peak MB: ours, peer"]]
    for label, race in races.items():
        peak = ", ".join(map(_megabytes, race["peaks"]))
        gains = map(_times, _gains(race))
        rows.append([label, milliseconds(race["ours"]), next(iter(race["peers"])), *gains, peak])
    return rows


def _loss_rows(races: list[Race]) -> list[list[str]]:
    rows = [["Table", "Workload", "Ours, ms", "Peer", "Our speed"]]
    for race in races:
        others = {name: time for name, time in race["peers"].items() if not name.startswith("our ")}
        peer = min(others, key=others.__getitem__, default=None)
        if peer and (ratio := others[peer] / race["ours"]) < NO_SLOWER:
            table = race["table"].partition(":")[0]
            rows.append([table, race["row"], milliseconds(race["ours"]), peer, f"{ratio:.2f}x"])
    return rows


def _npu_tables(model: dict[str, Any]) -> list[str]:
    parts = []
    for start, columns in NPU_TABLES.items():
        title, rows = next(item for item in model["tables"].items() if item[0].startswith(start))
        shown = [0, *map(rows[0].index, columns)]
        table = [[row[at] for at in shown] for row in rows]
        table[0][0] = title.partition(":")[0]
        parts.append(_markdown(table))
    return parts


def _page(cpu: dict[str, Any], glibc: dict[str, Any], model: dict[str, Any]) -> str:
    races = _headlines(cpu)
    added = [_gains(race)[0] / _gains(races[label])[0] for label, race in _headlines(glibc).items()]
    met = [verdict for race in cpu["races"] for verdict in race["met"]]
    return "\n".join(
        [
            "# Figures\n\n`make figures` writes this page, and `make bench` prints every table.\n"
            "[Benchmarks](benchmarks.md) gives the method, the workloads and the causes of the "
            "misses.\n",
            f"## Gains on a CPU\n\nMeasured with {cpu['setup']}, and tcmalloc for all.\n"
            "Models, scores and the graph softmax include their backward pass. A model's fastest "
            "peer may be\ncompiled PyG, or PyG on a CSR adjacency. For `topp_sample`, see also the "
            "losses.\n",
            _markdown(_gain_rows(races)),
            "With glibc's malloc the peers also pay page faults, which our pool spares us. That "
            f"multiplies\nthese speed-ups by {min(added):.1f} to {max(added):.1f}, and by "
            f"{statistics.median(added):.1f} in the median.\n",
            f"## Losses on a CPU\n\nThe {len(cpu['races'])} workloads have {len(met)} targets, "
            f"and meet {sum(met)}. The table has every one that\nruns at under {NO_SLOWER} of a "
            "peer's speed. Fused GCN and attention layers also lose up to a tenth on\n"
            "[graphs of a few hundred edges](benchmarks.md#causes-of-the-misses).\n",
            _markdown(_loss_rows(cpu["races"])),
            "## Estimates for an NPU\n\n**Nothing here ran on an NPU.** The times come from "
            "[the cost model](npu-model.md), and are for our\nkernels alone. A model's step leaves "
            "out torch's built-in operators: matrix products, activations,\nbiases, the scaling of "
            "nodes, their gradients, and the copies that pack attention's rows.\n"
            "A read is one pass over the logits at 1.4 TB/s.\n",
            *_npu_tables(model),
        ]
    )


def _draw(races: dict[str, Race]) -> None:
    # With text as text and fixed ids, the file is small and changes only when the figures do.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    plt.rcParams["figure.constrained_layout.w_pad"] = 0.2  # A browser may draw the labels wider.
    figure, panels = plt.subplots(1, 2, sharey=True, figsize=(9, 5.2), layout="constrained")
    speed, memory = panels
    gains = [_gains(race)[0] for race in races.values()]
    bars = speed.barh(list(races), [gain - 1 for gain in gains], left=1, color=OURS)
    speed.bar_label(bars, [_times(gain) for gain in gains], padding=3)
    speed.set(title="Speed-up", xscale="log", xlim=(1, 3 * max(gains)))
    for at, (name, colour) in enumerate((("ours", OURS), ("the peer", "#b0b0b0"))):
        sizes = [race["peaks"][at] for race in races.values()]
        rows = [row + 0.42 * (at - 0.5) for row in range(len(races))]
        bars = memory.barh(rows, [max(size, 1e4) for size in sizes], 0.42, color=colour, label=name)
        memory.bar_label(bars, list(map(_megabytes, sizes)), padding=3, fontsize=7)
    memory.set(title="Peak memory, MB", xscale="log", xlim=(1e4, 1e10))
    memory.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.1))
    for axes in panels:
        axes.set_xticks([])
        axes.minorticks_off()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    speed.invert_yaxis()
    figure.suptitle(
        "Time and peak memory beside the peer: two CPU cores, tcmalloc for all, log scale"
    )
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    runs = [
        json.loads((RESULTS / f"{name}.json").read_text()) for name in ("cpu", "glibc", "model")
    ]
    (DOCS / "figures.md").write_text(_page(*runs))
    _draw(_headlines(runs[0]))
