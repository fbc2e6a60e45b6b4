"""Trials of the sampling operators. Each p and u lies midway between two boundaries."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from .trial import Expected, Trial

_TEMPERATURE = 0.75


def _exactly(*results: Tensor) -> list[Expected]:
    return [Expected(result) for result in results]


def _midway(masses: Tensor, item: Tensor) -> Tensor:
    """The share of each row's mass that lies before the middle of its item."""
    before = (masses.cumsum(1) - masses / 2).gather(1, item)
    return (before / masses.sum(1, keepdim=True)).float()


def _nucleus(case: str, x: Tensor, top_k: int, generator: torch.Generator) -> Iterator[Trial]:
    """Chooses the answers first, and then the settings that lead to them."""
    weights = (x.double() / _TEMPERATURE).softmax(1)
    order = x.sort(dim=1, descending=True, stable=True).indices
    last, drawn = (
        torch.randint(40, (2, len(x), 1), generator=generator).sort(0, descending=True).values
    )
    top_p = _midway(weights.gather(1, order[:, : top_k or None]), last)
    dropped = order.argsort(1) > last
    token = order.gather(1, drawn)
    uniform = _midway(weights.masked_fill(dropped, 0), token)
    settings = (_TEMPERATURE, top_k, 1.0, 0.0, None, None, top_p)
    filtered = x.masked_fill(dropped, -torch.inf)
    yield Trial("filter_logits", case, (x, *settings), partial(_exactly, filtered))
    yield Trial("_sample", case, (x, uniform, *settings), partial(_exactly, token.flatten()))


def _topp_sample(dtype: torch.dtype, generator: torch.Generator) -> Trial:
    rows, vocabulary = 600, 128
    sums = (torch.arange(1, vocabulary + 1) / vocabulary).repeat(rows, 1).to(dtype)
    count = torch.randint(1, vocabulary, (rows, 1), generator=generator)
    index = torch.randint(2**30, (rows, 1), generator=generator) % count
    args = (sums, ((count + 0.5) / vocabulary).to(dtype), (index + 0.5) / count)
    expected = partial(_exactly, index.int(), count.int().flatten())
    return Trial("_topp_sample", "600 rows", args, expected)


def trials(dtype: torch.dtype, generator: torch.Generator) -> Iterator[Trial]:
    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator)

    cases = {
        "top-p, V = 1,000": (normal(12, 1_000), 0),
        "top-k, top-p, V = 20,001": (normal(2, 20_001), 200),
        "ties, V = 9,000": (normal(2, 9_000).round(), 0),
    }
    for case, (x, top_k) in cases.items():
        yield from _nucleus(case, x.to(dtype), top_k, generator)
    yield _topp_sample(dtype, generator)


def other_trials() -> Iterator[Trial]:
    zeros = torch.zeros(40, dtype=torch.int64)
    published = partial(_exactly, torch.full((40,), 0x6627E8 / 2**24))
    yield Trial("_philox_uniform", "the known answer for 0", (zeros, zeros), published)
