"""Draws the README's chart from the tables in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"

# Each bar's label, and the section and row that hold its speed-up.
BARS = {
    "GATConv*, PubMed": ("GATConv", "PubMed"),
    "GATConv*, Tolokers": ("GATConv", "Tolokers"),
    "graph_softmax*, Cora": ("Graph softmax", "Cora"),
    "graph_softmax*, PubMed": ("Graph softmax", "PubMed"),
    "graph_softmax*, sorted": ("Graph softmax", "sorted ids below 2,000"),
    "segment_softmax*, PubMed": ("Graph softmax", "`ptr`, PubMed"),
    "fast_softmax, short": ("Packed sequences", "`fast_softmax`, short"),
    "fast_softmax_grad, short": ("Packed sequences", "`fast_softmax_grad`, short"),
    "repeat, last axis": ("Packed sequences", "`repeat` [1024,1,32,1]"),
    "pad_input": ("Packed sequences", "`pad_input`"),
    "unpad_input": ("Packed sequences", "`unpad_input`"),
    "sample, top-p": ("Sampling", "top-p 0.9, B=32"),
    "sample, top-k and top-p": ("Sampling", "top-k 50, top-p 0.9, B=32"),
}


def read_speedups(markdown: str) -> dict[tuple[str, str], float]:
    """The last figure of each cell in a column named Speed-up, by section and row."""
    speedups = {}
    section, column = "", None
    for line in markdown.splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if line.startswith("#"):
            section, column = line.lstrip("# "), None
        elif "Speed-up" in cells:
            column = cells.index("Speed-up")
        elif line.startswith("| ") and column is not None:
            speedups[section, cells[0]] = float(re.findall(r"[\d.]+", cells[column])[-1])
    return speedups


def main() -> None:
    speedups = read_speedups((DOCS / "benchmarks.md").read_text())
    values = [speedups[place] for place in BARS.values()]
    # With text as text and fixed ids, the file is small and changes only when the figures do.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    plt.rcParams["figure.constrained_layout.w_pad"] = 0.2  # A browser may draw the labels wider.
    figure, axes = plt.subplots(figsize=(7.5, 4.4), layout="constrained")
    colours = ["#2a6fb0" if value >= 1 else "#b5532a" for value in values]
    bars = axes.barh(list(BARS), [value - 1 for value in values], left=1, color=colours)
    axes.bar_label(bars, [f"{value:.1f}x" for value in values], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(0.45, 2 * max(values))
    axes.set_xticks([1, 3, 10, 30, 100], ["1x", "3x", "10x", "30x", "100x"])
    axes.set_xlabel("* forward with backward")
    axes.set_title("Speed-up over the fastest peer, on two CPU cores", loc="left")
    axes.minorticks_off()
    axes.tick_params(left=False)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
