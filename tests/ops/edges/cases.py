"""The case table. Each row runs through both operators."""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from support.accuracy import FLOAT_TYPES
from support.ids import ordered, runs, shuffled, skewed, uniform

from .busy_ids import in_turn, virtual_node, zipf
from .problem import Problem

MILLION = 1_000_000


@dataclass(frozen=True)
class Case:
    name: str
    dst: Callable[[], torch.Tensor]
    targets: int
    sources: int = 23
    heads: int = 2
    depth: int = 8
    draw: Callable = torch.randn
    dtypes: tuple[torch.dtype, ...] = (torch.float32,)
    ids: tuple[torch.dtype, torch.dtype] = (torch.int64, torch.int64)  # src and dst.
    every_core_count: bool = False
    src: Callable[[], torch.Tensor] | None = None  # Uniform if left out.

    def __str__(self):
        return self.name

    @functools.lru_cache(maxsize=1)  # noqa: B019
    def problem(self, dtype):
        torch.default_generator.manual_seed(zlib.crc32(self.name.encode()))
        sizes = self.targets, self.sources, self.heads, self.depth
        problem = Problem.on(self.dst(), *sizes, self.draw)
        if self.src:
            problem = replace(problem, src=self.src())
        return problem.to(dtype).with_ids(*self.ids)


def listed(*ids):
    return lambda: torch.tensor(ids, dtype=torch.int64)


def one_swap(edges, at):
    """Sorted but for one pair of neighbours."""
    ids = torch.arange(edges)
    ids[at], ids[at + 1] = at + 1, at
    return ids.clone


def equal(shape):
    """A running float32 sum of equal terms drifts one way."""
    return torch.full(shape, 0.1)


def positive(shape):
    """Nothing cancels, so the allowed error is relative to the result itself."""
    return torch.rand(shape) + 0.5


def specials(shape):
    values = torch.randn(shape)
    places = torch.randperm(values.numel())[:4]
    values.view(-1)[places] = torch.tensor([torch.nan, torch.inf, -torch.inf, 0])
    return values


def both_orders(name, dst, *args, **kwargs):
    return [
        Case(f"{name}_sorted", ordered(dst), *args, **kwargs),
        Case(f"{name}_unsorted", shuffled(dst), *args, **kwargs),
    ]


def busy(name, ends, nodes, heads, depth, **kwargs):
    """The same kind of ids at both ends of the edges."""
    name = f"{name}_{heads}_heads_of_{depth}"
    return both_orders(name, ends, nodes, nodes, heads, depth, src=ends, **kwargs)


def shaped(heads, depth, edges, dtypes):
    name = f"{heads}_heads_of_{depth}"
    return both_orders(name, skewed(edges, 9), 9, 5, heads, depth, dtypes=dtypes)


EMPTY = [
    Case("no_edges", listed(), 4),
    Case("no_edges_or_nodes", listed(), 0, 0),
    Case("no_edges_or_sources", listed(), 4, 0),
    Case("no_heads", uniform(9, 4), 4, heads=0),
    Case("no_depth", uniform(9, 4), 4, depth=0),
]
GRAPHS = [
    Case("one_edge", listed(2), 5, dtypes=FLOAT_TYPES),
    Case("one_self_loop", listed(0), 1, 1, 1, 1),
    Case("duplicate_edges", uniform(300, 2), 2, 1),
    Case("falling_targets", ordered(uniform(700, 90), descending=True), 90),
    Case("one_swap", one_swap(1100, 1023), 1100),
    *both_orders("skewed", skewed(1500, 400), 400, draw=positive, every_core_count=True),
    *both_orders("every_type", skewed(600, 90), 90, 90, 8, 16, dtypes=FLOAT_TYPES),
    *both_orders("few_sources", uniform(300, 5000), 5000, 2),
    *both_orders("few_targets", uniform(600, 3), 3, 5000),
    *both_orders("isolated_ends", runs(0, 0, 3, 0, 0, 0, 1, 0), 200),
    *both_orders("degrees_at_tile_edges", runs(63, 64, 65, 127, 128, 129, 255, 256, 257, 1), 10),
    *both_orders("hubs", runs(1, 900, 0, 2, 600, 700, 1), 7, draw=positive, every_core_count=True),
    # More terms than the half types can count by adding ones.
    Case("hub_in_every_type", runs(1, 3000), 2, draw=positive, dtypes=FLOAT_TYPES[1:]),
    Case("million_equal_terms", runs(0, MILLION), 3, 1, 1, 1, equal),
    Case("long_equal_terms_unsorted", shuffled(runs(3, 60_000, 2)), 3, 1, 1, 1, equal),
    Case("head_of_a_million_equal_terms", listed(0), 1, 1, 1, MILLION, equal),
]
INDEX_WIDTHS = [
    case
    for src, dst in ((32, 32), (32, 64), (64, 32))
    for ids in [(getattr(torch, f"int{src}"), getattr(torch, f"int{dst}"))]
    for case in both_orders(f"src_int{src}_dst_int{dst}", uniform(601, 70), 70, ids=ids)
]
NARROW = [
    (1, 1),
    (1, 2),
    (1, 7),
    (3, 1),
    (3, 5),
    (5, 3),
    (2, 4),
    (4, 12),
    (7, 33),
    (1, 65),
    (67, 1),
]
WIDE = [(1, 1024), (2, 1025), (3, 700), (1031, 1), (2500, 3), (300, 17), (1, 4099)]
WIDER_THAN_UB = [(1, 50_021), (4001, 13)]
SHAPES = [
    *(case for shape in NARROW for case in shaped(*shape, 270, FLOAT_TYPES[:2])),
    *(case for shape in WIDE for case in shaped(*shape, 19, FLOAT_TYPES[::2])),
    *(case for shape in WIDER_THAN_UB for case in shaped(*shape, 4, FLOAT_TYPES[:1])),
    Case("odd_float64", skewed(270, 9), 9, 5, 5, 7, dtypes=FLOAT_TYPES[3:]),
    Case("chunks_on_every_core_count", skewed(90, 9), 9, 5, 3, 400, every_core_count=True),
]
SPECIAL_VALUES = [
    case
    for heads, depth in ((3, 5), (4, 16), (9, 1))
    for case in both_orders(
        f"special_{heads}_heads_of_{depth}",
        uniform(150, 60),
        *(60, 40, heads, depth, specials),
        dtypes=FLOAT_TYPES[:3],
    )
]
# Cached rows that start on a block, on a word or on half of one; that fill a line; that are wide
# enough to be copied from slot to slot; and that come in chunks. The last line is part full.
ROWS_IN_A_LINE = [(1, 8), (1, 1), (3, 5), (5, 13), (8, 16), (1, 131), (4, 64)]
ROWS_IN_CHUNKS = [(2, 1025), (1200, 5), (9, 512)]
BUSY_ROWS = [
    *(
        case
        for shape in ROWS_IN_A_LINE
        for case in busy("zipf", zipf(2500, 301, 1.1), 301, *shape, dtypes=FLOAT_TYPES[:2])
    ),
    *(
        case
        for shape in ROWS_IN_CHUNKS
        for case in busy("zipf", zipf(420, 21, 1.5), 21, *shape, dtypes=FLOAT_TYPES[::2])
    ),
    *busy("virtual_node", virtual_node(4000, 999), 999, 2, 4, every_core_count=True),
    *busy("two_hubs", in_turn(2100, 5000, 2), 5000, 1, 16, ids=(torch.int32, torch.int32)),
    *busy("more_hubs_than_room", in_turn(13_000, 5000, 40), 5000, 2, 8, every_core_count=True),
    *busy("more_hubs_than_room", in_turn(600, 50, 9), 50, 1, 1024, every_core_count=True),
    # Strips of several batches, each gone through once for each part of a head.
    Case("batches_in_chunks", zipf(2000, 9, 1.1), 9, 9, 1, 1030, every_core_count=True),
]

CASES = [*EMPTY, *GRAPHS, *INDEX_WIDTHS, *SHAPES, *SPECIAL_VALUES, *BUSY_ROWS]
