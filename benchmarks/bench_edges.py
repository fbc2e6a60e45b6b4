"""A whole GATConv layer, forward with backward, beside PyG's: time and peak memory."""

import contextlib
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import graphs
import numpy as np
import torch
import torch_geometric.nn
from harness import Call, Settings, Table, milliseconds, race, verdict
from torch import Tensor

from ascend_ragged import pyg

FEATURES, CHANNELS, HEADS = 64, 16, 8
EAGER_TARGETS = {"PubMed": 4, "Tolokers": 6}
COMPILED_TARGET = 2
MEMORY_TARGET = 4


def _graph(name: str, data: Path | None) -> tuple[Tensor, int]:
    nodes, edges = graphs.REAL_SIZES[name.lower()]
    if data:
        edge_index = np.load(data / f"{name.lower()}.npz")["edge_index"]
        return torch.from_numpy(edge_index).long(), nodes
    sources = torch.randint(nodes, (edges,), generator=torch.Generator().manual_seed(1))
    return torch.stack([sources, graphs.real(name.lower(), None).index[:edges]]), nodes


def _step(kind: str, edge_index: Tensor, nodes: int) -> Call:
    """Finds the gradients of the input and the parameters. Every kind gets the same weights."""
    torch.default_generator.manual_seed(0)
    layer_type = pyg.GATConv if kind == "ours" else torch_geometric.nn.GATConv
    layer = layer_type(FEATURES, CHANNELS, heads=HEADS)
    forward = torch.compile(layer, dynamic=False) if kind == "compiled" else layer
    x = torch.randn(nodes, FEATURES, requires_grad=True)
    grad = torch.randn(nodes, HEADS * CHANNELS)
    # patch() searches every loaded module, so the timed calls make its one relevant swap.
    module = torch_geometric.nn.conv.gat_conv
    with pyg.patch() if kind == "patch()" else contextlib.nullcontext():
        softmax = module.softmax

    def step() -> Tensor:
        before, module.softmax = module.softmax, softmax
        try:
            return torch.autograd.grad(forward(x, edge_index), [x, *layer.parameters()], grad)[0]
        finally:
            module.softmax = before

    return step


def _resident_peak() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def _resident_growth(kind: str, name: str, data: Path | None, threads: int) -> int:
    torch.set_num_threads(threads)
    _step(kind, torch.randint(300, (2, 500)), 300)()  # Loads the code and starts the threads.
    step = _step(kind, *_graph(name, data))
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before = _resident_peak()
    step()
    step()  # This one meets whatever the first left in the pool.
    return _resident_peak() - before


def _peak_bytes(kind: str, name: str, data: Path | None) -> int:
    """Measured by the system in a new process, so our pool's idle blocks count against us."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_resident_growth, kind, name, data, torch.get_num_threads()).result()


def _time_rows(name: str, table: Table, settings: Settings) -> None:
    edge_index, nodes = _graph(name, settings.data)
    torch.compiler.reset()
    kinds = filter(settings.wants_peer, ("PyG", "compiled", "patch()"))
    timing = race(
        _step("ours", edge_index, nodes),
        {kind: _step(kind, edge_index, nodes) for kind in kinds},
        copy_bytes=0,
        tolerance=1e-3,
        seconds=settings.seconds,
    )
    eager, compiled, patched = map(timing.peers.get, ("PyG", "compiled", "patch()"))

    def add(label: str, ours: float, targets: tuple[float | None, float | None]) -> None:
        cells = [f"{name}: {label}", *map(milliseconds, (ours, eager, compiled))]
        for peer, target in zip((eager, compiled), targets, strict=True):
            cells.append(f"{peer / ours:.2f}x" if peer else "-")
            cells.append(verdict(peer / ours, target) if peer and target else "-")
        table.add(*cells)

    add("our GATConv", timing.ours, (EAGER_TARGETS[name], COMPILED_TARGET))
    if patched:
        add("PyG's under patch()", patched, (None, None))


def run(settings: Settings) -> None:
    names = [name for name in EAGER_TARGETS if settings.wants_row(f"{name} GATConv")]
    if names and not settings.data:
        print("No --data: PubMed and Tolokers are SYNTHETIC graphs of the same sizes.")
    layer = f"GATConv({FEATURES}, {CHANNELS}, heads={HEADS})"
    table = Table(
        f"{layer}, forward with backward",
        ["Workload", "Ours", "PyG", "compiled", "Over PyG", "Target", "Over compiled", "Target"],
    )
    for name in names:
        _time_rows(name, table, settings)

    table = Table(
        f"{layer}, peak resident memory beyond the inputs, idle pooled blocks included",
        ["Workload", "Ours, MB", "PyG, MB", "Smaller by", "Target"],
    )
    for name in names if settings.wants_peer("PyG") else ():
        ours, theirs = (_peak_bytes(kind, name, settings.data) for kind in ("ours", "PyG"))
        ratio = theirs / ours
        sizes = (f"{size / 1e6:.0f}" for size in (ours, theirs))
        table.add(name, *sizes, f"{ratio:.1f}x", verdict(ratio, MEMORY_TARGET))
