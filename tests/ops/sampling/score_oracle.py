"""The scores of given tokens and their gradient in float64, from their definitions."""

import torch

from support.accuracy import Expected


def temperatures(logits, temperature):
    """For each row, as float32 rounds them. Those out of range are NaN."""
    values = torch.as_tensor(temperature).detach().float().double().expand(logits.shape[:-1])
    return values.where((values >= torch.finfo().tiny) & values.isfinite(), torch.nan)[..., None]


def _distribution(logits, temperature):
    """Each token's p, its log, that log with 0 where p is, and each row's entropy."""
    x = logits.double()
    logs = ((x - x.amax(-1, keepdim=True)) / temperatures(logits, temperature)).log_softmax(-1)
    p = logs.exp()
    finite = logs.masked_fill(p == 0, 0)
    return p, logs, finite, -(p * finite).sum(-1, keepdim=True)


def _is_token(tokens, logits):
    return (tokens >= 0) & (tokens.long() < logits.shape[-1])


def scores(logits, tokens, temperature):
    """The log-probabilities and the entropy."""
    _, logs, _, entropy = _distribution(logits, temperature)
    valid = _is_token(tokens, logits)
    picked = logs.gather(-1, tokens.long().where(valid, 0)[..., None])
    picked = picked.where(picked.float().isfinite(), picked.float())
    results = (
        t[..., 0].where(valid, torch.nan).masked_fill(tokens == -100, 0) for t in (picked, entropy)
    )
    return [Expected(t, t.abs().clamp(min=1) * (tokens != -100)) for t in results]


def summary(logits, temperature):
    """The largest logit, the log of the total mass relative to it, the entropy and the variance."""
    p, logs, finite, entropy = _distribution(logits, temperature)
    variance = (p * (finite + entropy) ** 2).sum(-1, keepdim=True)
    best, log_total = logits.double().amax(-1, keepdim=True), -logs.amax(-1, keepdim=True)
    return torch.cat([best, log_total, entropy, variance], -1).masked_fill(
        entropy.isnan(), torch.nan
    )


def gradient(logits, tokens, temperature, grad_logprobs, grad_entropy=None):
    """Of the logits, for `[..., K]` tokens."""
    p, _, finite, entropy = _distribution(logits, temperature)
    valid = _is_token(tokens, logits)
    grads = grad_logprobs.double().where(valid, 0)
    slope = torch.zeros_like(entropy) if grad_entropy is None else grad_entropy.double()[..., None]
    takes_part = valid[..., :1] & ((grads != 0).any(-1, keepdim=True) | (slope != 0))

    def at_tokens(values):
        return torch.zeros_like(p).scatter_add(-1, tokens.long().where(valid, 0), values)

    values = at_tokens(grads) - p * (grads.sum(-1, keepdim=True) + slope * (finite + entropy))
    weight = grads.abs().sum(-1, keepdim=True) + slope.abs() * (1 + entropy - finite)
    # Kernels that compute in float32 may take a subnormal p for 0.
    size = at_tokens(grads.abs()) + (p + 1e-33 * (logits > -torch.inf)) * weight
    divisor = temperatures(logits, temperature)
    return Expected(*((t / divisor).where(takes_part, 0) for t in (values, size)))
