"""The numbers that ATB draws with glibc's `srand` and `rand`, computed without calling them."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.arguments import as_size, as_sizes, is_listed
from .._core.upload import upload

_DEGREE, _SEPARATION, _DISCARDED = 31, 3, 310
_MODULUS = 2**31 - 1
_POWERS = [pow(16807, i, _MODULUS) for i in range(_DEGREE)]


def _signed(seed: int) -> int:
    return seed - 2**32 if seed >= 2**31 else seed or 1


def _advance(state: list[int], count: int) -> list[int]:
    """The generator's first `count` words, from the _DEGREE words that a seed sets."""
    state = state + state[:_SEPARATION]
    for _ in range(_DISCARDED + count):
        state.append((state[-_DEGREE] + state[-_SEPARATION]) % 2**32)
    return state[len(state) - count :]


def _successive_words(seed: int, count: int) -> Tensor:
    state = [seed, *(seed * power % _MODULUS for power in _POWERS[1:])]
    return torch.tensor(_advance(state, count), dtype=torch.int64, device="cpu")


@functools.cache
def _first_word_factors() -> list[int]:
    """The first word is a sum of multiples of the state's words."""
    return [_advance([int(i == j) for j in range(_DEGREE)], 1)[0] for i in range(_DEGREE)]


def _first_words(seeds: list[int]) -> Tensor:
    starts, powers, factors = (
        torch.tensor(numbers, dtype=torch.int64, device="cpu")
        for numbers in (seeds, _POWERS, _first_word_factors())
    )
    states = starts[:, None] * powers % _MODULUS
    states[:, 0] = starts
    return (states * factors % 2**32).sum(1) % 2**32


def _row_draws(seeds: Sequence[int], rows: int) -> Tensor:
    if len(seeds) <= 1:
        return _successive_words(_signed(seeds[0] if seeds else 0), rows) >> 1
    return _first_words([*map(_signed, seeds[:rows]), *[_signed(0)] * (rows - len(seeds))]) >> 1


def _check_seeds(seeds: Sequence[int]) -> None:
    for i, seed in enumerate(seeds):
        if not 0 <= seed < 2**32:
            raise ValueError(f"topp_sample: rand_seed[{i}] is {seed}, expected an int in [0, 2^32)")


def _fake(seeds: Sequence[int], rows: int) -> Tensor:
    return torch.empty(rows, dtype=torch.float32, device="cpu")


def _uniform(seeds: Sequence[int], rows: int) -> Tensor:
    _check_seeds(seeds)
    if rows < 0:
        raise ValueError(f"topp_sample: rows is {rows}, expected 0 or more")
    uniform = _fake(seeds, rows)  # First, so that an absurd count fails before it is drawn.
    draws = _row_draws(seeds, rows).float()
    return torch.div(draws, 2**31, out=uniform)  # RAND_MAX is 2^31 once it is a float.


# An operator, so that a compiled graph holds neither the seeds nor the batch size as constants.
_NAME = "ascend_ragged::_glibc_uniform"
torch.library.define(
    _NAME, "(SymInt[] seeds, SymInt rows) -> Tensor", tags=(torch.Tag.pt2_compliant_tag,)
)
torch.library.impl(_NAME, "default", _uniform)
torch.library.register_fake(_NAME, _fake)


def atb_uniform(given: Any, rows: int, device: torch.device) -> Tensor:
    op, name = "topp_sample", "rand_seed"
    seeds = as_sizes(op, name, given) if is_listed(given) else [as_size(op, name, given)]
    return upload(torch.ops.ascend_ragged._glibc_uniform.default(seeds, rows), device)
