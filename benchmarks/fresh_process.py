"""Training steps in a process of their own, whose heap no earlier workload has grown."""

import resource
import subprocess
import sys
from pathlib import Path

import torch

import workloads
from ascend_ragged import graph_reduce, graph_softmax
from harness import Settings, draw, median_seconds, with_backward
from tables import Table, milliseconds

STEPS = 50


def _measure(op: str, threads: str, data: str) -> None:
    """Prints a step's seconds and page faults."""
    torch.set_num_threads(int(threads))
    groups = workloads.real("pubmed", Path(data) if data else None)
    index, nodes = groups.index, groups.num_nodes or 0
    src = draw([len(index), 8])
    if op == "softmax":
        step = with_backward(lambda x: graph_softmax(x, index, nodes), src, src)
    else:
        step = with_backward(lambda x: graph_reduce(x, index, nodes, op), src[:nodes], src)
    median_seconds([step], 1.5)  # For their first second, new threads may share a core.
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(STEPS):
        step()
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    print(median_seconds([step], 0.3)[0], faults // STEPS)


def run(settings: Settings) -> None:
    title = "In a fresh process: PubMed, 8 columns, with backward"
    table = Table(title, ["Workload", "Ours, ms", "Page faults a step"])
    for op in ("sum", "mean", "max", "softmax"):
        if settings.wants_row(name := f"{op}, fresh process"):
            arguments = [op, str(torch.get_num_threads()), str(settings.data or "")]
            output = subprocess.check_output([sys.executable, __file__, *arguments], text=True)
            seconds, faults = output.split()[-2:]
            table.add(name, milliseconds(float(seconds)), faults)


if __name__ == "__main__":
    _measure(*sys.argv[1:])
