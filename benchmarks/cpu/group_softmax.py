"""graph_softmax and segment_softmax beside PyG, and torch-scatter and pyg-lib where installed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor
from torch_geometric.utils import softmax as pyg_softmax

import ascend_ragged
import workloads
from harness import (
    Contest,
    Race,
    Settings,
    draw,
    optional_module,
    run_races,
    scratch_bytes,
    with_backward,
)
from tables import Table, judged
from workloads import Grouping

Softmax = Callable[[Tensor], Tensor]

torch_scatter = optional_module("torch_scatter")
pyg_lib = optional_module("pyg_lib")

NO_CLIFF = 4


@dataclass(frozen=True)
class Row:
    name: str
    grouping: Callable[[], Grouping]
    targets: tuple[float, float] = (NO_CLIFF, NO_CLIFF)  # Forward, and with backward.
    heads: int = 8
    dtype: torch.dtype = torch.float32

    def draw(self, edges: int, seed: int) -> Tensor:
        return draw((edges, self.heads), self.dtype, seed)


def _main_rows(real: Callable[[str], Grouping]) -> list[Row]:
    skewed = partial(workloads.skewed, 4_000_000, 500_000)
    return [
        Row("Cora", partial(real, "cora"), (15, 12)),
        Row("PubMed", partial(real, "pubmed"), (20, 15)),
        Row("Tolokers", partial(real, "tolokers"), (12, 10)),
        Row("sorted ids", partial(workloads.sorted_without_count, 50_000, 2_000), (25, 18)),
        Row("sparse ids", partial(workloads.uniform, 50_000, 1_500_000), (25, 20)),
        Row("skewed", skewed, (20, 14)),
        Row("ptr, PubMed", lambda: real("pubmed").as_ptr()),
        Row("ptr, skewed", lambda: skewed().as_ptr()),
    ]


def _cliff_rows(pubmed: Callable[[], Grouping]) -> Iterator[Row]:
    def one_group() -> Grouping:
        return Grouping(torch.zeros_like(pubmed().index), 1)

    for kind, grouping in (("index", pubmed), ("ptr", lambda: pubmed().as_ptr())):
        for heads in (1, 3, 4, 12, 64):
            yield Row(f"{kind}, heads={heads}", grouping, heads=heads)
        yield Row(f"{kind}, float16", grouping, dtype=torch.float16)
        yield Row(f"{kind}, bfloat16", grouping, dtype=torch.bfloat16)
    yield Row("index, one group", one_group)
    yield Row("ptr, one group", lambda: one_group().as_ptr())


def _ours(groups: Grouping) -> Softmax:
    if (ptr := groups.ptr) is not None:
        return lambda src: ascend_ragged.segment_softmax(src, ptr)
    return lambda src: ascend_ragged.graph_softmax(src, groups.index, groups.num_nodes)


def _peers(groups: Grouping, dtype: torch.dtype, compiled: bool) -> dict[str, Softmax]:
    index, nodes, ptr = groups.index, groups.num_nodes, groups.ptr
    peers: dict[str, Softmax] = {}
    if ptr is not None:
        peers["PyG"] = lambda src: pyg_softmax(src, ptr=ptr)
        if pyg_lib and dtype is torch.float32:
            peers["pyg-lib"] = lambda src: pyg_lib.ops.softmax_csr(src, ptr, 0)
        return peers
    peers["PyG"] = lambda src: pyg_softmax(src, index, num_nodes=nodes)
    if compiled:
        peers["compiled"] = torch.compile(peers["PyG"], dynamic=False)
    if torch_scatter:
        peers["torch-scatter"] = lambda src: torch_scatter.scatter_softmax(src, index, 0, nodes)
    return peers


def _contest(row: Row, *, backward: bool, tiny: bool = False) -> Contest:
    groups = row.grouping()
    src, grad = (row.draw(len(groups.index), seed) for seed in (1, 2))

    def bind(softmax: Softmax) -> Callable[[], Tensor]:
        return (
            with_backward(softmax, grad, src)
            if backward
            else partial(softmax, src.requires_grad_(tiny))
        )

    return Contest(
        bind(_ours(groups)),
        {name: bind(peer) for name, peer in _peers(groups, row.dtype, not tiny).items()},
        int(src.nbytes * (2.5 if backward else 1)),
        tolerance=1e-3 if row.dtype is torch.float32 else 0.05,  # The peers sum in src's own type.
    )


def _races(rows: list[Row]) -> Iterator[Race]:
    for row in rows:
        yield Race(f"{row.name}, forward", partial(_contest, row, backward=False), row.targets[0])
        yield Race(
            f"{row.name}, with backward", partial(_contest, row, backward=True), row.targets[1]
        )


def _with_an_outlier(masks_a_node: bool) -> Contest:
    groups = workloads.uniform(1_000_000, 100_000)
    plain, softmax = draw([1_000_000, 8]), _ours(groups)
    src = plain.masked_fill((groups.index == 7)[:, None] & masks_a_node, -1e9)
    src[0, 0] = 0 if masks_a_node else 50
    return Contest(
        partial(softmax, src), {"our plain case": partial(softmax, plain)}, tolerance=math.inf
    )


def _measure_scratch(rows: list[Row], settings: Settings) -> None:
    table = Table("Scratch memory of the graph softmax", ["Workload", "MB"])
    for row in (row for row in rows if settings.wants_row(f"scratch, {row.name}")):
        groups = row.grouping()
        edges = len(groups.index)
        src = row.draw(edges, seed=1) * 100  # Such scores take the route that needs the most.
        bound = 2 * src.nbytes + 16 * edges + 1_000_000
        table.add(
            row.name,
            judged(scratch_bytes(partial(_ours(groups), src)) / 1e6, round(bound / 1e6, 2)),
        )


def run(settings: Settings) -> None:
    real = cache(lambda name: workloads.real(name, settings.data))
    main_rows, cliff_rows = _main_rows(real), list(_cliff_rows(lambda: real("pubmed")))
    tiny = Row("8 edges with requires_grad", partial(workloads.uniform, 8, 3))
    tiny_race = Race(tiny.name, partial(_contest, tiny, backward=False, tiny=True), NO_CLIFF)
    run_races("Graph softmax: float32, 8 heads", _races(main_rows), settings)
    run_races("Graph softmax, other shapes: on PubMed", [*_races(cliff_rows), tiny_race], settings)
    outliers = [
        Race(name, partial(_with_an_outlier, masks), 0.77)
        for name, masks in (("one score of 50", False), ("one node masked with -1e9", True))
    ]
    run_races("Graph softmax with an outlier: a million unsorted rows", outliers, settings)
    _measure_scratch(main_rows + cliff_rows, settings)
