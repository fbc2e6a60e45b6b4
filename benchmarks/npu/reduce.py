"""The Ascend C kernels of the reductions, counted on the host model."""

from functools import partial

import torch

import workloads
from ascend_ragged import graph_reduce, segment_reduce
from harness import Settings, draw
from workloads import Grouping

from .counts import Counts, Targets

IN_ORDER = Targets(traffic=1.3, transfers=0.05)
TARGETS = {"ptr": IN_ORDER, "sorted": IN_ORDER, "unsorted": Targets(transfers=1.3)}
ROWS = [
    ("PubMed", 8, "sum"),
    ("PubMed", 8, "max"),
    ("PubMed", 8, "logsumexp"),
    ("PubMed", 64, "mean"),
    ("Tolokers", 8, "sum"),
]


def _count(counts: Counts, name: str, form: str, groups: Grouping, width: int, reduce: str) -> None:
    edges = len(groups.index)
    src = draw([edges, width]).to("npu").requires_grad_()
    groups = groups if form == "unsorted" else groups.as_ptr()
    if form == "ptr" and groups.ptr is not None:
        ids = groups.ptr.to("npu")
        forward = partial(segment_reduce, src, ids, reduce)
    else:
        ids = groups.index.to("npu")
        forward = partial(graph_reduce, src, ids, groups.num_nodes or 0, reduce)
    out = counts.add(f"{name}, forward", forward, [src, ids], edges, TARGETS[form])
    if form == "unsorted":
        backward = partial(torch.autograd.grad, out, src, out)
        inputs = [out, ids] if reduce in ("sum", "mean") else [src, out, out, ids]
        counts.add(f"{name}, backward", backward, inputs, edges, Targets())


def run(settings: Settings) -> None:
    counts = Counts("Reductions, float32", "an edge")
    for graph, width, reduce in ROWS:
        for form in TARGETS:
            if settings.wants_row(name := f"{reduce}, {form}, {graph} x {width}"):
                _count(counts, name, form, workloads.real(graph, settings.data), width, reduce)
