"""The softmax's case table. Each row runs forward and backward, with a list and with a tensor."""

import functools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf, nan

import torch

from support.accuracy import FLOAT_TYPES

from .verify import Scores, element_count

EVERY_TYPE = {"dtypes": FLOAT_TYPES}
HALF = {"dtypes": (torch.float16,)}
WITH_HALF = {"dtypes": (torch.float32, torch.float16)}


def normal(count):
    return 3 * torch.randn(count)


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    lengths: Sequence[int]
    heads: int = 2
    values: Callable[[int], torch.Tensor] = normal
    scale: float = 1.0
    causal: bool = False
    dtypes: tuple[torch.dtype, ...] = (torch.float32,)
    index_dtype: torch.dtype = torch.int32
    every_core_count: bool = False  # Of the host model.

    def __str__(self):
        return self.name

    @property
    def elements(self):
        return element_count(self.lengths, self.heads)

    @functools.lru_cache(maxsize=1)  # noqa: B019
    def problem(self, dtype):
        torch.default_generator.manual_seed(zlib.crc32(self.name.encode()))
        x = self.values(self.elements).to(dtype)
        return Scores(x, self.lengths, self.heads, self.scale, self.causal)


def mixed(count, longest):
    generator = torch.Generator().manual_seed(count)
    return torch.randint(longest + 1, (count,), generator=generator).tolist()


def around(*lengths):
    return [length + step for length in lengths for step in (-1, 0, 1)]


def with_causal(*args, **options):
    case = Case(*args, **options)
    return [case, replace(case, name=f"{case.name}_causal", causal=True)]


def near(level):
    return lambda count: normal(count) + level


def wide_range(count):
    return -70 * torch.rand(count)


def extremes(count):
    return torch.tensor([-3e38, -1e30, 0.0, 1e30, 3e38])[torch.randint(5, (count,))]


def rising(count):
    """With `causal`, each row's largest scores are the hidden ones."""
    return torch.arange(count) * 9.0


def masked(count):
    return (normal(count) - 200).masked_fill(torch.rand(count) < 0.6, -inf)


def special(count):
    x = normal(count).masked_fill(torch.rand(count) < 0.2, -inf)
    for value in (nan, inf):
        x[torch.randint(count, (40,))] = value
    x[:60] = masked(60)
    return x


VARIED = [3, 1, 2, 0, 9, 33, 16, 70, 5, 131]

CASES = [
    # Faults reported against other libraries.
    Case("zero_length_sequence", [0, 2, 0, 1], 1, torch.zeros, **EVERY_TYPE),
    Case("own_maximum", [2], 1, lambda _: torch.tensor([0, 0, -inf, 200]), **EVERY_TYPE),
    Case("fully_masked", [2], 1, lambda _: torch.tensor([-inf, -inf, 3, -inf]), **EVERY_TYPE),
    # Lengths.
    *with_causal("no_sequences", []),
    *with_causal("only_empty_sequences", [0, 0, 0]),
    *with_causal("one_element", [1], 1),
    *with_causal("varied", VARIED, 3, scale=0.125, every_core_count=True, **EVERY_TYPE),
    Case("varied_int64", VARIED, index_dtype=torch.int64, every_core_count=True),
    *with_causal("lengths_to_40", range(41), 1, every_core_count=True, **WITH_HALF),
    *with_causal("lengths_to_193", around(48, 56, 64, 72, 128, 192), 1, **WITH_HALF),
    *with_causal("lengths_to_513", [255, 256, 257, 513], 1),
    Case("length_641_causal", [641], 1, causal=True, dtypes=(torch.bfloat16,)),
    Case("one_long_among_short", [2] * 50 + [300] + [3] * 50, 1, every_core_count=True),
    # Counts of sequences and heads.
    Case("sequences_32", mixed(32, 30), **HALF),
    Case("sequences_33", mixed(33, 30), **HALF),
    Case("sequences_5000", mixed(5000, 6), 1),
    Case("sequences_5000_causal", mixed(5000, 6), 1, causal=True, index_dtype=torch.int64, **HALF),
    *with_causal(
        "short_of_every_pitch", mixed(700, 8) + mixed(200, 16) + mixed(90, 33), 1, **EVERY_TYPE
    ),
    Case("short_around_a_long_one", [*mixed(900, 5), 130, *mixed(901, 5)], scale=-0.3),
    Case("sequences_9000", mixed(9000, 3), 1, every_core_count=True),
    Case("mostly_empty", [0] * 9000 + [7] + [0] * 12_000 + [20, 0], every_core_count=True),
    *with_causal("heads_1001", [1, 2, 3, 7], 1001, every_core_count=True),
    Case("heads_70000", [1, 0, 1], 70_000, **HALF),
    # Scales.
    *with_causal("scale_negative", VARIED, scale=-0.7, **WITH_HALF),
    *with_causal("scale_zero", VARIED, scale=0.0),
    Case("scale_large", VARIED, values=lambda n: normal(n) / 1000, scale=1000.0),
    Case("scale_small", VARIED, values=lambda n: normal(n) * 1e6, scale=1e-6),
    Case("scale_of_large_scores", VARIED, values=near(30_000), scale=0.3, **WITH_HALF),
    Case("scale_negative_of_large_scores", VARIED, values=near(-1e5), scale=-1.3),
    Case("scale_of_extremes", VARIED, values=extremes, scale=4.0),
    # Values.
    Case("wide_range", VARIED, values=wide_range, **EVERY_TYPE),
    *with_causal("extremes", VARIED, values=extremes),
    *with_causal("rising", VARIED, values=rising),
    *with_causal("masked", VARIED, values=masked, scale=0.5),
    *with_causal("special", VARIED, values=special, **EVERY_TYPE),
    *with_causal("special_short_rows", mixed(60, 9), values=special),
    *with_causal("special_scale_negative", VARIED, values=lambda n: -special(n), scale=-2.0),
    *with_causal("special_scale_zero", [3, 4, 9] * 9, values=special, scale=0.0),
]
