"""The case table. Each row runs forward and backward, by index and, where it can, by ptr."""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan

import numpy as np
import torch

from support.accuracy import FLOAT_TYPES
from support.data import require_graph
from support.ids import ordered, runs, shuffled, skewed, uniform

from .colliding_ids import with_hash
from .verify import Problem

MILLION = 1_000_000
SINGLE = (torch.float32,)
NPU_TYPES = FLOAT_TYPES[:3]


def normal(index, shape):
    return 3 * torch.randn(shape)


@dataclass(frozen=True)
class Case:
    name: str
    ids: Callable[[], torch.Tensor]
    row: tuple[int, ...] = (8,)  # src is [E, *row].
    values: Callable = normal
    nodes: int | None = None
    dtypes: tuple[torch.dtype, ...] = SINGLE
    index_dtype: torch.dtype = torch.int64
    ptr: bool = False  # The ids are sorted and small, so boundaries can name the same groups.
    large: bool = False  # The host model runs it with one core count only.

    def __str__(self):
        return self.name

    @functools.lru_cache(maxsize=1)  # noqa: B019
    def problem(self, dtype):
        torch.default_generator.manual_seed(zlib.crc32(self.name.encode()))
        index = self.ids()
        return Problem(self.values(index, (len(index), *self.row)).to(dtype), index, self.nodes)


# Ids


def among(edges, *ids):
    return lambda: torch.tensor(ids)[torch.randperm(edges) % len(ids)]


def hubs(edges, nodes):
    return lambda: torch.where(
        torch.rand(edges) < 0.6, among(edges, 0, 77, nodes - 1)(), uniform(edges, nodes)()
    )


def a_few_with_one_key():
    """Long stretches between the ids that share a key need no second sort."""
    hashes = torch.randint(3000, (9000,))
    return with_hash(hashes, (hashes % 700 < 2) * torch.randint(3, (9000,)) + 2)


def colliding(edges, keys, *upper):
    """Every key stands for an id with each of these upper bits."""
    return lambda: with_hash(torch.randint(keys, (edges,)), among(edges, *upper)())


def hubs_with_one_key():
    """Two hubs and many small groups all share a key, between others that do not."""
    upper = hubs(12_000, 500)()
    return with_hash(torch.randint(3, (12_000,)) * (upper % 2 == 0) * (upper > 0) + 5, upper << 20)


def spread(ids, times, plus=0):
    return lambda: ids() * times + plus


def joined(*parts):
    return lambda: torch.cat([part() for part in parts])


def with_self_loops(ids):
    return lambda: torch.cat([index := ids(), torch.arange(int(index.max()) + 1)])


def real_graph(name):
    def targets():
        return torch.from_numpy(np.load(require_graph(name))["edge_index"][1]).long()

    return with_self_loops(targets)


# Values


def given(*values):
    return lambda index, shape: torch.tensor(values).reshape(shape)


def constant(value):
    return lambda index, shape: torch.full(shape, value)


def ramp(start, end):
    return lambda index, shape: torch.linspace(start, end, shape[0])[:, None].repeat(1, shape[1])


def levels_far_apart(index, shape):
    return normal(index, shape) + ((index % 5 - 2) * 5000.0)[:, None]


def wide_range(index, shape):
    return -70 * torch.rand(shape)


def two_levels(level):
    return lambda index, shape: level * torch.randn(shape).sign()


def far_below_a_safe_maximum(index, shape):
    return torch.where(torch.rand(shape) < 0.2, -39.0, -125 + 60 * torch.rand(shape))


def a_few_far_out(index, shape):
    """Only some tiles need their groups' maxima."""
    return normal(index, shape) + ((index % 300 == 7) * 100 - (index % 300 == 150) * 120)[:, None]


def a_few_strays(index, shape):
    """So few that the CPU computes them again by themselves."""
    x = normal(index, shape)
    x[index == 7] -= 1000
    x[5, 0], x[500, 1], x[-1, -1] = 50, nan, 90
    return x


def extremes(index, shape):
    return torch.tensor([-3e38, -1e30, 0.0, 1e30, 3e38])[torch.randint(5, shape)]


def one_peak(index, shape):
    """Each of the other terms is too small to move a float32 sum that holds the peak."""
    x = torch.full(shape, -17.0)
    x[0] = 0
    return x


def masked_start(index, shape):
    x = normal(index, shape) - 200
    x[: shape[0] * 3 // 4] = -inf
    return x


def special(index, shape):
    """Masked edges and wholly masked groups, and a few NaN and +inf, each in one column."""
    x = normal(index, shape)
    x[torch.rand(shape) < 0.2] = -inf
    x[index % 7 == 3, 0] = -inf
    for value in (nan, inf):
        x.view(-1)[torch.randint(x.numel(), (8,))] = value
    return x


def one_special_a_column(index, shape):
    x = normal(index, shape)
    x[0, 0], x[-1, 1], x[shape[0] // 2, 2], x[-1, 3] = nan, nan, inf, inf
    x[:, 4:6] = -inf
    x[-1, 5] = 1
    return x


def both_orders(name, ids, **options):
    return [
        Case(f"{name}_sorted", ordered(ids), ptr=True, **options),
        Case(f"{name}_unsorted", shuffled(ids), **options),
    ]


def giant(name, values, row=(1,), **options):
    return Case(f"giant_{name}", runs(MILLION), row, values, ptr=True, large=True, **options)


def around_powers_of_two(*exponents):
    return [2**exponent + step for exponent in exponents for step in (-1, 0, 1)]


def far_ids(name, *ids, **options):
    return [
        Case(f"ids_{name}_sorted", ordered(among(300, *ids)), **options),
        Case(f"ids_{name}_unsorted", among(300, *ids), **options),
    ]


every_type = {"dtypes": FLOAT_TYPES}
int32 = {"index_dtype": torch.int32}

CASES = [
    # Faults reported against other libraries.
    Case("own_maximum", runs(2, 2), (), given(0, 0, -inf, 200), ptr=True, **every_type),
    Case("fully_masked", runs(2, 1), (), given(-inf, -inf, 3), ptr=True, **every_type),
    Case("softmax_underflows", runs(2), (), given(0.0, -110.0), ptr=True, **every_type),
    Case("no_edges", runs(0), ptr=True, **every_type),
    Case("no_edges_no_nodes", runs(0), nodes=0, ptr=True),
    Case("no_edges_five_nodes", runs(0), nodes=5, ptr=True),
    Case("half_sum_stalls", runs(8192), (), constant(0.0), ptr=True, **every_type),
    # Ids that a float or a narrow sort key would merge.
    *far_ids("beyond_float", 0, 2**24, 2**24 + 1, 2**40, 2**40 + 1),
    *far_ids("beyond_float_int32", 2**24, 2**24 + 1, 2**31 - 2, 2**31 - 1, **int32),
    *far_ids("above_bit_30", 5, 5 + 2**30, 5 + 2**31, 5 + 3 * 2**30),
    *far_ids("above_bit_32", 5, 5 + 2**32, 5 + 2**33, 5 + 2**40, nodes=2**41),
    *far_ids("above_bit_60", 5, 5 + 2**60, 5 + 2**61, 5 + 2**62, nodes=2**63 - 1),
    *far_ids("largest", 0, 2**32 - 1, 2**63 - 2, 2**63 - 1),
    Case("ids_int32_bound_beyond_int32", uniform(300, 40), nodes=2**32 + 1, **int32),
    Case("ids_all_63_bits", lambda: torch.randint(2**63 - 1, (1500,))[uniform(5000, 1500)()]),
    Case("ids_a_few_with_one_key", a_few_with_one_key),
    Case("ids_all_keys_shared", colliding(9000, 1500, 2, 3, 2**29)),
    Case("ids_all_keys_shared_int32", colliding(3000, 500, 0, 1, 2, 3), **int32),
    Case("ids_keys_shared_by_top_bits", colliding(3000, 40, 1, 1 + 2**30, 1 + 2**33)),
    Case("ids_keys_shared_below_2_59", colliding(3000, 40, 1, 2**30 - 1), nodes=2**59),
    Case("ids_hubs_with_one_key", hubs_with_one_key),
    Case("ids_wide_hubs", spread(hubs(20_000, 2000), 2**33 + 1, 2**30)),
    Case("ids_wide_hubs_int32", spread(hubs(9000, 2000), 1, 2**30), **int32),
    Case("ids_multiples_of_2_20", spread(uniform(9000, 5000), 2**20), nodes=5000 * 2**20),
    Case("ids_multiples_of_2_50", spread(uniform(9000, 5000), 2**50)),
    Case(
        "ids_sorted_narrow_then_wide",
        joined(ordered(uniform(5000, 700)), ordered(uniform(5000, 2**33))),
    ),
    Case("ids_fall_only_where_wide", joined(ordered(uniform(5000, 700)), among(9, 2**40, 2**41))),
    # Orders and degrees.
    Case("one_edge", runs(1), nodes=1, ptr=True),
    *both_orders("single_edges", runs(*[1] * 3001)),
    *both_orders("typical", uniform(5003, 700), nodes=700, **every_type),
    *both_orders("typical_int32", uniform(5003, 700), **int32),
    *both_orders("skewed", skewed(20_000, 3000), nodes=3000),
    *both_orders("hubs", hubs(20_000, 2000), dtypes=NPU_TYPES),
    Case("descending", ordered(uniform(5000, 700), descending=True)),
    Case("sorted_then_self_loops", with_self_loops(ordered(uniform(5000, 700)))),
    Case("sorted_but_the_last", joined(ordered(uniform(9000, 700)), runs(1))),
    Case("sorted_but_the_first", joined(among(1, 699), ordered(uniform(9000, 700)))),
    Case("sorted_halves", joined(*[ordered(uniform(4096, 700))] * 2)),
    Case("round_robin", lambda: torch.arange(9000) % 3, nodes=3),
    Case("sparse", uniform(50_000, 1_500_000), nodes=1_500_000, large=True),
    Case("sparse_sorted", ordered(uniform(3000, 10**12))),
    *both_orders("sizes_to_513", runs(*around_powers_of_two(*range(1, 10))), **every_type),
    *both_orders("sizes_to_4097", runs(*around_powers_of_two(10, 11, 12)), row=(3,)),
    *[
        case
        for width in (1, 8)
        for case in both_orders(
            f"sizes_to_20000_width_{width}",
            runs(*around_powers_of_two(*range(1, 15)), 20_000),
            row=(width,),
            large=True,
        )
    ],
    Case(
        "empty_segments",
        runs(*[0] * 20_000, 3, *[0] * 30_000, 900, 1, 0, 2),
        nodes=70_000,
        ptr=True,
    ),
    Case(
        "empty_segments_in_patches", runs(*([0] * 1500 + [1] * 1100 + [0, 2] * 700) * 3), ptr=True
    ),
    Case("mostly_empty_segments", ordered(uniform(2000, 50_000)), (1,), ptr=True, **int32),
    # Widths.
    *[
        case
        for width in (1, 3, 4, 7, 12, 16, 24, 64, 100, 300)
        for case in both_orders(
            f"width_{width}",
            skewed(24_000 // (width + 7) + 150, 90),
            row=(width,),
            dtypes=FLOAT_TYPES if width in (1, 3, 7, 100) else (torch.float32, torch.float16),
        )
    ],
    *both_orders("width_5000", runs(1, 14, 0, 2, 5), row=(5000,)),
    *both_orders("width_5000_long_group", runs(2, 70), row=(5000,), large=True, dtypes=NPU_TYPES),
    *both_orders("flat", uniform(500, 60), row=()),
    *both_orders("four_dimensions", uniform(500, 60), row=(2, 3, 5)),
    *both_orders("width_0", uniform(50, 6), row=(0,)),
    *both_orders("inner_dimension_0", uniform(50, 6), row=(3, 0, 2)),
    # Values.
    *both_orders("levels_far_apart", uniform(2000, 200), values=levels_far_apart),
    *both_orders("wide_range", uniform(2000, 40), values=wide_range, **every_type),
    *both_orders("just_unshifted", uniform(2000, 40), values=two_levels(40), **every_type),
    *both_orders("low_tail", uniform(1000, 40), values=far_below_a_safe_maximum, **every_type),
    *both_orders("just_shifted", uniform(2000, 40), values=two_levels(45)),
    *both_orders("a_few_far_out", uniform(6000, 700), values=a_few_far_out),
    Case("a_few_strays", uniform(9000, 700), (5,), a_few_strays, **every_type),
    *both_orders("extremes", uniform(600, 200), values=extremes),
    *both_orders("special", skewed(2000, 300), values=special, **every_type),
    *both_orders("special_width_1", skewed(2000, 300), row=(1,), values=special),
    *both_orders("special_width_19", skewed(1000, 200), row=(19,), values=special),
    Case("special_in_a_long_group", runs(20_000), values=one_special_a_column, ptr=True),
    Case("masked_start", runs(30_000, 5), (2,), masked_start, ptr=True),
    Case("masked_start_unsorted", uniform(30_000, 2), (2,), masked_start),
    # A million of something.
    *both_orders(
        "million_tiny_groups", lambda: torch.arange(3 * MILLION // 2) * 2 // 3, row=(1,), large=True
    ),
    giant("equal", constant(0.1), dtypes=NPU_TYPES),
    giant("rising", ramp(-20, 20)),
    giant("falling", ramp(20, -20)),
    giant("random", normal, row=(3,)),
    giant("one_peak", one_peak),
    giant("masked_start", masked_start),
    Case(
        "giant_unsorted", lambda: (torch.rand(MILLION) < 0.001).long(), (1,), ramp(0, 1), large=True
    ),
    # Real graphs.
    Case("cora", real_graph("cora"), nodes=2708),
    Case("pubmed", real_graph("pubmed"), nodes=19_717, large=True),
]
