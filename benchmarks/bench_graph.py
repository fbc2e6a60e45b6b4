"""graph_softmax and segment_softmax beside PyG, torch-scatter and pyg-lib."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import graphs
import torch
from graphs import Grouping
from harness import (
    Call,
    Settings,
    Table,
    draw,
    milliseconds,
    optional_module,
    race,
    scratch_bytes,
    verdict,
    with_backward,
)
from torch import Tensor
from torch_geometric.utils import softmax as pyg_softmax

import ascend_ragged

Softmax = Callable[[Tensor], Tensor]

torch_scatter = optional_module("torch_scatter")
pyg_lib = optional_module("pyg_lib")

PEERS = {"PyG": True, "compiled": True, "torch-scatter": torch_scatter, "pyg-lib": pyg_lib}
NO_CLIFF = (4,)


@dataclass(frozen=True)
class Row:
    name: str
    grouping: Callable[[], Grouping]
    targets: tuple[float, ...]
    heads: int = 8
    dtype: torch.dtype = torch.float32

    def draw(self, edges: int, seed: int) -> Tensor:
        return draw((edges, self.heads), self.dtype, seed)


def _main_rows(real: Callable[[str], Grouping]) -> list[Row]:
    skewed = partial(graphs.skewed, 4_000_000, 500_000)
    return [
        Row("Cora", partial(real, "cora"), (8, 12)),
        Row("PubMed", partial(real, "pubmed"), (8, 15)),
        Row("Tolokers", partial(real, "tolokers"), (5, 8)),
        Row("sorted ids", partial(graphs.sorted_without_count, 50_000, 2_000), (10, 20)),
        Row("sparse ids", partial(graphs.uniform, 50_000, 1_500_000), (20, 40)),
        Row("skewed", skewed, (5, 8)),
        Row("ptr, PubMed", lambda: real("pubmed").as_ptr(), (10, 20)),
        Row("ptr, skewed", lambda: skewed().as_ptr(), (10, 15)),
    ]


def _cliff_rows(pubmed: Callable[[], Grouping]) -> Iterator[Row]:
    def one_group() -> Grouping:
        return Grouping(torch.zeros_like(pubmed().index), 1)

    for kind, grouping in (("index", pubmed), ("ptr", lambda: pubmed().as_ptr())):
        for heads in (1, 3, 4, 12, 64):
            yield Row(f"{kind}, heads={heads}", grouping, NO_CLIFF, heads=heads)
        yield Row(f"{kind}, float16", grouping, NO_CLIFF, dtype=torch.float16)
        yield Row(f"{kind}, bfloat16", grouping, NO_CLIFF, dtype=torch.bfloat16)
    yield Row("index, one group", one_group, NO_CLIFF)
    yield Row("ptr, one group", lambda: one_group().as_ptr(), NO_CLIFF)


def _ours(groups: Grouping) -> Softmax:
    if (ptr := groups.ptr) is not None:
        return lambda src: ascend_ragged.segment_softmax(src, ptr)
    return lambda src: ascend_ragged.graph_softmax(src, groups.index, groups.num_nodes)


def _peers(groups: Grouping, dtype: torch.dtype, settings: Settings) -> dict[str, Softmax]:
    index, nodes, ptr = groups.index, groups.num_nodes, groups.ptr
    peers: dict[str, Softmax] = {}
    if ptr is not None:
        peers["PyG"] = lambda src: pyg_softmax(src, ptr=ptr)
        if pyg_lib and dtype is torch.float32:
            peers["pyg-lib"] = lambda src: pyg_lib.ops.softmax_csr(src, ptr, 0)
    else:
        peers["PyG"] = lambda src: pyg_softmax(src, index, num_nodes=nodes)
        if settings.wants_peer("compiled"):
            # Each row gets code for its own shapes, and none meets the limit on recompiling.
            torch.compiler.reset()
            peers["compiled"] = torch.compile(peers["PyG"], dynamic=False)
        if torch_scatter:
            peers["torch-scatter"] = lambda src: torch_scatter.scatter_softmax(src, index, 0, nodes)
    return {name: peer for name, peer in peers.items() if settings.wants_peer(name)}


def _time_row(row: Row, table: Table, settings: Settings, *, tiny: bool = False) -> None:
    groups = row.grouping()
    edges = len(groups.index)
    src, grad = row.draw(edges, seed=1), row.draw(edges, seed=2)
    ours, peers = _ours(groups), _peers(groups, row.dtype, settings)
    # Each pass: how to call a softmax, and how many copies of src move as many bytes.
    passes: dict[str, tuple[Callable[[Softmax], Call], float]] = {
        "forward": (lambda softmax: partial(softmax, src.requires_grad_(tiny)), 1),
        "+ backward": (lambda softmax: with_backward(softmax, grad, src), 2.5),
    }
    for label, (bind, copies) in passes.items():
        timing = race(
            bind(ours),
            {name: bind(peer) for name, peer in peers.items()},
            copy_bytes=int(copies * src.nbytes),
            # The peers sum in the input's own type.
            tolerance=1e-3 if row.dtype is torch.float32 else 0.05,
            seconds=settings.seconds,
        )
        table.add(
            f"{row.name}: {label}",
            f"{edges:,}",
            milliseconds(timing.ours),
            *(milliseconds(timing.peers.get(name)) for name, found in PEERS.items() if found),
            f"{timing.speedup:.1f}x",
            *(verdict(timing.speedup, target) for target in row.targets),
            f"{timing.ours / timing.copy:.1f}",
        )
        if tiny:
            return


def _measure_scratch(row: Row, table: Table) -> None:
    groups = row.grouping()
    edges = len(groups.index)
    # Logits this large take the route that needs the most memory.
    src = row.draw(edges, seed=1) * 100
    used = scratch_bytes(partial(_ours(groups), src))
    bound = 2 * src.nbytes + 16 * edges + 1_000_000
    table.add(
        row.name, f"{used / 1e6:.2f}", f"{bound / 1e6:.2f}", "met" if used <= bound else "MISSED"
    )


def run(settings: Settings) -> None:
    if settings.data:
        print(f"Real graphs are read from {settings.data}.")
    else:
        print("No --data: Cora, PubMed and Tolokers are SYNTHETIC graphs of the same sizes.")
    if absent := [name for name, found in PEERS.items() if not found]:
        print(f"Absent peers: {', '.join(absent)}.")
    print("Speed-up is over the fastest peer. '/ copy' is our time over a copy of the same bytes.")

    def timing_table(title: str, *targets: str) -> Table:
        peers = [name for name, found in PEERS.items() if found]
        return Table(title, ["Workload", "Edges", "Ours", *peers, "Speed-up", *targets, "/ copy"])

    real = cache(lambda name: graphs.real(name, settings.data))
    main_rows = [row for row in _main_rows(real) if settings.wants_row(row.name)]
    cliff_rows = [
        row for row in _cliff_rows(lambda: real("pubmed")) if settings.wants_row(row.name)
    ]

    table = timing_table("Graph softmax, float32, 8 heads", "First", "Tuned")
    for row in main_rows:
        _time_row(row, table, settings)
    table = timing_table("No cliffs, on PubMed", "Target")
    for row in cliff_rows:
        _time_row(row, table, settings)
    tiny_row = Row("8 edges", partial(graphs.uniform, 8, 3), NO_CLIFF)
    if settings.wants_row(tiny_row.name):
        _time_row(
            tiny_row, timing_table("A call with requires_grad", "Target"), settings, tiny=True
        )
    table = Table("Scratch memory", ["Workload", "MB", "Bound, MB", "Target"])
    for row in main_rows + cliff_rows:
        _measure_scratch(row, table)
