"""The records of the operators that score given tokens, which belong to the sampling family."""

from typing import Any

import torch
from torch import Tensor

from .record import Dice, Expected, Record, Samples


def _scaled(x: Tensor, temperature: float, row_temperature: Tensor | None) -> Tensor:
    return x.double() / (temperature if row_temperature is None else row_temperature[..., None])


def _summary(x: Tensor, *temperatures: Any) -> Tensor:
    logs = _scaled(x, *temperatures).log_softmax(-1)
    finite = logs.nan_to_num(neginf=0)
    entropy = -(logs.exp() * finite).sum(-1)
    variance = (logs.exp() * finite**2).sum(-1) - entropy**2
    return torch.stack([x.double().amax(-1), -logs.amax(-1), entropy, variance], -1)


def _rows(dice: Dice) -> Samples:
    cases = {
        "a slice, V = 1,000": (dice.values(2, dice.size(30) + 1, 1_000)[:, :-1], torch.int64),
        "V = 70,001": (dice.values(dice.size(2), 70_001), torch.int32),
    }
    for case, (x, index_type) in cases.items():
        rows = x.shape[:-1]
        tokens = 1 + dice.integers(x.shape[-1] - 1, *rows).to(index_type)
        tokens.view(-1)[1::5] = -100
        x[..., 0] = -torch.inf
        per_row = 0.5 + dice.uniform(*rows) if x.dim() == 3 else None
        yield case, (x, tokens, 0.75, per_row, True)


def _scores(x: Tensor, tokens: Tensor, *others: Any) -> list[Expected]:
    temperatures, ignored = others[:2], (tokens == -100)[..., None]
    logs = _scaled(x, *temperatures).log_softmax(-1)
    logprobs = logs.gather(-1, tokens.long().clamp(min=0)[..., None]).masked_fill(ignored, 0)
    summary = _summary(x, *temperatures).masked_fill(ignored, 0)
    if temperatures[1] is None:
        summary[..., 3] = 0
    sizes = summary.abs().clamp(min=1)
    sizes[..., 3] += summary[..., 2] ** 2
    results = logprobs[..., 0], summary[..., 2]
    return [*(Expected(t, t.abs().clamp(min=1)) for t in results), Expected(summary, sizes)]


def _rows_with_gradients(dice: Dice) -> Samples:
    for case, (x, tokens, temperature, per_row, _) in _rows(dice):
        listed = torch.stack([tokens, tokens.flip(-1), tokens], -1)
        summary = _summary(x, temperature, per_row).float()
        grad_entropy = None if per_row is None else dice.uniform(*tokens.shape)
        grads = dice.uniform(*listed.shape), grad_entropy
        yield case, (x, listed, temperature, per_row, summary, *grads)


def _gradient(x: Tensor, tokens: Tensor, *others: Any) -> list[Expected]:
    *temperatures, summary, grad_logprobs, grad_entropy = others
    logs = _scaled(x, *temperatures).log_softmax(-1)
    p, finite, entropy = logs.exp(), logs.nan_to_num(neginf=0), summary[..., 2:3]
    grads = grad_logprobs.double() * (tokens >= 0)
    direct = torch.zeros_like(p).scatter_add(-1, tokens.long().clamp(min=0), grads)
    shared = p * grads.sum(-1, keepdim=True)
    slope = 0 if grad_entropy is None else p * grad_entropy[..., None]
    values = direct - shared - slope * (finite + entropy)
    sizes = direct + shared + slope * (entropy - finite)
    return [
        Expected(*(_scaled(t * (tokens[..., :1] >= 0), *temperatures) for t in (values, sizes)))
    ]


RECORDS = [
    Record("_token_logprobs", _rows, _scores),
    Record("_token_logprobs_grad", _rows_with_gradients, _gradient),
]
