"""The records of the sampling operators. Each p and u lies midway between two boundaries."""

from typing import Any

import torch
from torch import Tensor

from . import scores
from .record import Dice, Expected, Record, Samples, exactly


def _midway(masses: Tensor, item: Tensor) -> Tensor:
    """The share of each row's mass that lies before the middle of its item."""
    before = (masses.cumsum(1) - masses / 2).gather(1, item)
    return (before / masses.sum(1, keepdim=True)).float()


def _ranked(
    x: Tensor, temperature: float, top_k: int, min_p: float = 0, keep_ties: bool = False
) -> tuple[Tensor, Tensor]:
    """The masses that top-k and min-p leave, and the tokens, both from best to worst."""
    ranked, order = x.double().sort(dim=1, descending=True, stable=True)
    weights = ((ranked - ranked[:, :1]) / temperature).exp()
    if top_k:
        weights[:, top_k:] *= keep_ties & (ranked[:, top_k:] == ranked[:, top_k - 1, None])
    weights *= weights >= min_p
    return weights / weights.sum(1, keepdim=True), order


def _filtered(x: Tensor, temperature: float, top_k: int, *others: Any) -> Tensor:
    min_p, row_top_p, keep_ties = others[1], others[4], others[7]  # Min-p comes first, if at all.
    masses, order = _ranked(x, temperature, top_k, min_p, keep_ties)
    last = (masses.cumsum(1) < row_top_p).sum(1, keepdim=True)
    return x.masked_fill(order.argsort(1) > last, -torch.inf)


def _divided(x: Tensor, temperature: float, *others: Any) -> list[Expected]:
    kept = _filtered(x, temperature, *others).double()
    if x.element_size() == 2:
        kept = kept - kept.amax(1, keepdim=True)
    return [Expected(kept / temperature, (kept / temperature).abs().clamp(max=1e30))]


def _kept_masses(x: Tensor, temperature: float, *others: Any) -> Tensor:
    return (_filtered(x, temperature, *others).double() / temperature).softmax(1)


def _token(x: Tensor, uniform: Tensor, *settings: Any) -> list[Expected]:
    return exactly((_kept_masses(x, *settings).cumsum(1) <= uniform).sum(1))


def _logits(dice: Dice) -> Samples:
    cases = {
        "top-p, V = 1,000": (dice.values(dice.size(12), 1_000), 0),
        "top-k, top-p, V = 20,001": (dice.values(dice.size(2), 20_001), 200),
        "ties, V = 9,000": (dice.values(dice.size(2), 9_000).round(), 0),
    }
    for case, (x, top_k) in cases.items():
        top_p = _midway(_ranked(x, 0.75, top_k)[0], dice.integers(40, len(x), 1))
        yield case, (x, 0.75, top_k, 1.0, 0.0, None, None, top_p, None, 1, False, False)
    x = dice.values(dice.size(2), 9_000).round()
    masses = _ranked(x, 0.75, 20, 0.01, True)[0]
    top_p = _midway(masses, (masses > 0).sum(1, keepdim=True) * 3 // 4)
    yield (
        "vLLM's rules, V = 9,000",
        (x, 0.75, 20, 1.0, 0.01, None, None, top_p, None, 1, True, True),
    )


def _logits_with_uniform(dice: Dice) -> Samples:
    for case, (x, *settings) in _logits(dice):
        masses = _kept_masses(x, *settings)
        token = ((masses > 0) * (1 + dice.uniform(*x.shape))).argmax(1, keepdim=True)
        yield case, (x, _midway(masses, token), *settings)


def _logits_with_top_n(dice: Dice) -> Samples:
    for number, (case, (x, uniform, *settings)) in enumerate(_logits_with_uniform(dice)):
        yield case, (x, uniform, 20, number == 1, *settings)


def _logprobs(x: Tensor, uniform: Tensor, top_n: int, raw: bool, *settings: Any) -> list[Expected]:
    (token,) = _token(x, uniform, *settings)
    logs = x.double().log_softmax(1) if raw else _kept_masses(x, *settings).log()
    best = _ranked(x, 1, 0)[1][:, :top_n]
    drawn, top = logs.gather(1, token.values[:, None])[:, 0], logs.gather(1, best)
    inexact = [Expected(t, t.abs().clamp(1, 1e30)) for t in (drawn, top)]
    return [token, inexact[0], Expected(best.masked_fill(top.isinf(), -1)), inexact[1]]


def _running_sums(dice: Dice) -> Samples:
    rows, vocabulary = dice.size(600), 128
    sums = (torch.arange(1, vocabulary + 1) / vocabulary).repeat(rows, 1).to(dice.dtype)
    count = 1 + dice.integers(vocabulary - 1, rows, 1)
    index = dice.integers(2**30, rows, 1) % count
    yield "V = 128", (sums, ((count + 0.5) / vocabulary).to(dice.dtype), (index + 0.5) / count)
    sums = sums[: dice.size(3)].repeat_interleave(300, 1)  # Long enough to be searched.
    count, index = count[: len(sums)], index[: len(sums)]
    yield "V = 38,400", (sums, ((count + 0.5) / vocabulary).to(dice.dtype), (index + 0.5) / count)


def _topp_sample(sums: Tensor, top_p: Tensor, uniform: Tensor) -> list[Expected]:
    count = (sums < top_p).sum(1, keepdim=True)
    index = (sums.double() <= uniform * sums.double().gather(1, count - 1)).sum(1, keepdim=True)
    return exactly(index.int(), count.int().flatten())


def _zero_seeds(dice: Dice) -> Samples:
    yield "the published answer for 0", tuple(torch.zeros(2, dice.size(40), dtype=torch.int64))


def _first_philox_word(seeds: Tensor, offsets: Tensor) -> list[Expected]:
    return exactly(torch.full(seeds.shape, 0x6627E8 / 2**24))


RECORDS = [
    Record("filter_logits", _logits, lambda *args: exactly(_filtered(*args))),
    Record("_filter_and_divide", _logits, _divided),
    Record("_sample", _logits_with_uniform, _token),
    Record("_sample_with_logprobs", _logits_with_top_n, _logprobs),
    Record("_topp_sample", _running_sums, _topp_sample),
    Record("_philox_uniform", _zero_seeds, _first_philox_word, [torch.int64]),
    *scores.RECORDS,
]
