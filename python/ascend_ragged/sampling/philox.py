"""Uniform numbers that depend on a seed and an offset alone.

Philox4x32-10 (Salmon et al., 2011), with the seed as key and the offset as the counter's low half.
The number is the top 24 bits of the first word, over 2^24.
"""

import torch
from torch import Tensor

from .._core.checks import check_alike, check_dtype
from .._core.registry import Operator

_WORD = 0xFFFFFFFF


def _multiply(word: Tensor, factor: int) -> tuple[Tensor, Tensor]:
    """The high and low words of the product, in steps that int64 can hold."""
    low, high = word * (factor & 0xFFFF), word * (factor >> 16)
    return (high + (low >> 16)) >> 16, (((high & 0xFFFF) << 16) + low) & _WORD


def philox4x32(counter: list[Tensor], key: list[Tensor]) -> list[Tensor]:
    """Four words from four and two, each held in an int64 tensor."""
    for _ in range(10):
        high0, low0 = _multiply(counter[0], 0xD2511F53)
        high2, low2 = _multiply(counter[2], 0xCD9E8D57)
        counter = [high2 ^ counter[1] ^ key[0], low2, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) & _WORD, (key[1] + 0xBB67AE85) & _WORD]
    return counter


def _words(values: Tensor) -> list[Tensor]:
    return [values & _WORD, (values >> 32) & _WORD]


def _portable(seeds: Tensor, offsets: Tensor) -> Tensor:
    zero = torch.zeros_like(seeds)
    first = philox4x32([*_words(offsets), zero, zero], _words(seeds))[0]
    return ((first >> 8).float() / 2**24).contiguous()


def check_counters(op: str, seeds: Tensor, offsets: Tensor) -> None:
    check_dtype(op, "seeds", seeds, torch.int64)
    check_dtype(op, "offsets", offsets, torch.int64)
    check_alike(op, "offsets", offsets, "seeds", seeds)


philox_uniform = Operator(
    check=lambda seeds, offsets: check_counters("sample", seeds, offsets),
    fake=lambda seeds, _: seeds.new_empty(seeds.shape, dtype=torch.float32),
    portable=_portable,
).define("_philox_uniform(Tensor seeds, Tensor offsets) -> Tensor")
