"""The table of logits and settings that `filter_logits` and `sample` are held to."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from support.accuracy import FLOAT_TYPES

from .verify import Batch


def normal(*shape):
    return 3 * torch.randn(shape, dtype=torch.float64)


def zipf(*shape):
    return -1.1 * (torch.rand(shape).argsort(1) + 1).double().log()


def flat(*shape):
    return 1e-3 * normal(*shape)


def all_equal(*shape):
    return normal(shape[0], 1).expand(shape).clone()


def bfloat16_ties(*shape):
    return (12 + normal(*shape) / 6).bfloat16().double()


def two_values(*shape):
    return (torch.rand(shape) < 0.3).double()


def adjacent_floats(*shape):
    return 1 + torch.randint(40, shape).double() * 2**-23


def masked(*shape):
    return normal(*shape).masked_fill(torch.rand(shape) < 0.7, -torch.inf)


def few_allowed(*shape):
    return (
        torch.full(shape, -torch.inf)
        .double()
        .scatter(1, torch.randint(shape[1], (shape[0], 5)), normal(shape[0], 5))
    )


def masked_by_lowest(*shape):
    return normal(*shape).masked_fill(torch.rand(shape) < 0.99, torch.finfo(torch.float32).min)


def huge_range(*shape):
    return (normal(*shape) * 10 ** (76 * torch.rand(shape).double() - 38)).clamp(-3e38, 3e38)


def far_from_zero(*shape):
    return normal(*shape) + 3e4 * torch.randn(shape[0], 1).sign()


def signed_zeros(*shape):
    return torch.tensor([0.0, -0.0, -0.0, -1.0]).double()[torch.randint(4, shape)]


def subnormal(*shape):
    return torch.randint(-20, 20, shape).double() * 2**-149


def one_peak(*shape):
    """The long tail holds about as much as the peak, so a sum that stalls loses half the mass."""
    peaks = torch.randint(shape[1], (shape[0], 1))
    return flat(*shape).scatter(1, peaks, torch.tensor(shape[1]).log().item())


def rising(*shape):
    return normal(*shape).sort().values


def falling(*shape):
    return rising(*shape).flip(1)


def unlike_its_sample(*shape):
    """An NPU estimates top-p's cut from the first 8 logits in every 128. Here they mislead it."""
    sampled = torch.arange(shape[1]) % 128 < 8
    return (
        normal(*shape) / 3 + sampled * torch.tensor([[-9.0], [3]]).repeat(shape[0], 1)[: shape[0]]
    )


def special_values(*shape):
    x = normal(*shape)
    x[0::8, -1], x[2::8, 0], x[3::8], x[5::8, shape[1] // 2] = (
        torch.nan,
        torch.inf,
        -torch.inf,
        -torch.nan,
    )
    x[6::8, :-1] = -torch.inf
    return x


# Temperature, top-k, top-p, min-p. The rows of a batch take these in turn.
MIXED = [
    (1.0, 0, 0.9, 0.0),
    (0.7, 50, 0.8, 0.0),
    (1.0, 0, 1.0, 0.0),
    (1.5, 1500, 1.0, 0.0),
    (0.0, 7, 0.3, 0.5),
    (1.0, 0, 1.0, 0.05),
    (2.0, 2500, 0.6, 0.01),
    (1.0, 0, 0.0, 0.0),
    (0.01, 2**31 - 1, 0.5, 0.0),
    (100.0, 0, 0.999, 0.0),
    (1.0, 1, 1.0, 0.0),
    (1.0, 3, 0.95, 1.0),
]


def mixed_settings(rows):
    columns = zip(*(MIXED[row % len(MIXED)] for row in range(rows)), strict=True)
    names = ("temperature", "top_k", "top_p", "min_p")
    return dict(zip(names, map(torch.tensor, columns), strict=True))


@dataclass(frozen=True, eq=False)
class Case:
    logits: Callable
    rows: int
    vocabulary: int
    settings: dict | None = None  # None gives each row its own.
    dtypes: tuple = field(default=(torch.float32,), kw_only=True)
    every_core_count: bool = field(default=False, kw_only=True)

    def __str__(self):
        settings = [f"{name}={value}" for name, value in (self.settings or {}).items()]
        if self.settings is None:
            settings = ["by_row"]
        return "-".join([self.logits.__name__, f"{self.rows}x{self.vocabulary}", *settings])

    @functools.lru_cache(maxsize=1)  # noqa: B019 (the cases live as long as the process)
    def batch(self, dtype):
        logits = self.logits(self.rows, self.vocabulary).to(dtype)
        return Batch(
            logits, **(mixed_settings(self.rows) if self.settings is None else self.settings)
        )


KINDS = (
    *(zipf, flat, all_equal, bfloat16_ties, two_values, adjacent_floats, masked, few_allowed),
    *(masked_by_lowest, huge_range, far_from_zero, signed_zeros, subnormal, one_peak),
    *(rising, falling, special_values),
)
NUMBERS = (
    {},
    {"temperature": 0.0},
    {"temperature": 0.5},
    {"temperature": 1e-30, "top_p": 0.9},
    {"temperature": 1e30, "top_p": 0.3},
    {"top_k": 1, "top_p": 0.5},
    {"top_k": 40},
    {"top_k": 4999},
    {"top_k": 5000},
    {"top_k": 2**40},
    {"top_p": 0.9},
    {"top_p": 1 - 1e-9},
    {"min_p": 0.1},
    {"top_k": -1},
    {"top_k": 1, "min_tokens_to_keep": 3},
    {"top_p": 0.0, "min_tokens_to_keep": 2},
    {"temperature": 0.0, "min_tokens_to_keep": 5},
    {"top_k": 30, "min_p": 1.0, "min_tokens_to_keep": 10},
    {"temperature": 0.8, "top_k": 200, "top_p": 0.95, "min_p": 0.02},
)
VLLM = {"keep_ties": True, "min_p_first": True}
BFLOAT16, FLOAT16 = (torch.bfloat16,), (torch.float16,)

CASES = [
    *(Case(normal, 12, v) for v in (1, 2, 3, 7, 8, 17, 63, 64, 65, 255, 2049, 4096, 4097)),
    *(Case(kind, 12, v) for kind in KINDS for v in (100, 4500)),
    *(Case(normal, 3, 5000, settings) for settings in NUMBERS),
    Case(normal, 12, 333, dtypes=FLOAT_TYPES, every_core_count=True),
    Case(masked, 7, 9001, dtypes=FLOAT_TYPES, every_core_count=True),
    Case(bfloat16_ties, 2, 13_000, dtypes=BFLOAT16, every_core_count=True),
    Case(special_values, 8, 4100, dtypes=FLOAT_TYPES),
    Case(signed_zeros, 12, 70, dtypes=FLOAT_TYPES),
    Case(far_from_zero, 12, 70, dtypes=FLOAT_TYPES),
    Case(bfloat16_ties, 3, 9000, {"temperature": 0.0}),
    *(Case(kind, 12, 1500) for kind in (zipf, bfloat16_ties, adjacent_floats, few_allowed)),
    *(
        Case(kind, 8, v, {"top_p": 0.01, "min_p": 0.5, "min_tokens_to_keep": 9})
        for kind in (two_values, bfloat16_ties, few_allowed, special_values)
        for v in (5, 100, 9000)
    ),
    *(Case(huge_range, 9, v, {"temperature": 3e38, "min_p": 0.6}) for v in (30, 4500)),
    *(Case(subnormal, 9, v, {"temperature": 1e-44, "min_p": 0.3}) for v in (30, 4500)),
    *(
        Case(kind, 4, v, VLLM | settings)
        for kind, settings in (
            (normal, {"temperature": 2.0, "top_p": 0.8, "min_p": 0.05}),
            (normal, {"top_k": 9, "top_p": 0.7, "min_p": 0.6, "min_tokens_to_keep": 3}),
            (bfloat16_ties, {"top_k": 20, "top_p": 0.9, "min_p": 0.6}),
            (bfloat16_ties, {"top_k": 1}),
            (signed_zeros, {"top_k": 5, "top_p": 0.5, "min_p": 1.0}),
        )
        for v in (300, 9000)
    ),
    Case(unlike_its_sample, 2, 20_000, {"top_p": 0.8}, every_core_count=True),
    # Shortlists: of the most groups, with a ragged last one, and of more ties than fit.
    *(Case(kind, 2, 9001, {"top_k": 64, "top_p": 0.9}) for kind in (normal, rising, signed_zeros)),
    Case(two_values, 2, 9001, {"top_k": 5, "top_p": 0.6, "keep_ties": True}, every_core_count=True),
    Case(normal, 2, 100, {"temperature": 0.1, "min_p": 1e-42}),
    Case(few_allowed, 4, 9001, {"top_k": 2}),  # The shortlist holds exactly k finite logits.
    Case(normal, 1, 1, {}),
    Case(normal, 49, 130, every_core_count=True),
    Case(normal, 1024, 37),
    Case(zipf, 4, 32_000, dtypes=FLOAT16),
    Case(zipf, 2, 128_256, dtypes=BFLOAT16),
    Case(bfloat16_ties, 1, 151_936, {"top_k": 70_000, "top_p": 0.9}, dtypes=BFLOAT16),
    Case(zipf, 2, 40_000, {"top_k": 25_000, "top_p": 0.9}),  # Each cut has its own bracket.
    Case(normal, 2, 9000, {"top_k": 6000, "top_p": 0.99}, dtypes=BFLOAT16),
    Case(one_peak, 2, 20_000, {"top_k": 15_000, "top_p": 0.5}),
    Case(flat, 1, 262_144, {"top_p": 0.9}),
    Case(all_equal, 1, 262_144, {"top_p": 0.7}),
    Case(one_peak, 1, 600_001, {"top_p": 0.8}),
]
