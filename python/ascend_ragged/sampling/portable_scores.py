"""The scores of given tokens and their gradient in plain PyTorch, which can be differentiated."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._core.precision import summing_type

IGNORED_TOKEN = -100
# As float32, in which temperatures are used. The inverse of a smaller one would overflow.
LEAST_TEMPERATURE = torch.finfo(torch.float32).smallest_normal
MOST_TEMPERATURE = torch.finfo(torch.float32).max


def is_temperature(values: Tensor) -> Tensor:
    return (values >= LEAST_TEMPERATURE) & (values <= MOST_TEMPERATURE)


def in_vocabulary(tokens: Tensor, logits: Tensor) -> Tensor:
    return (tokens >= 0) & (tokens.long() < logits.shape[-1])


def summary_type(logits: Tensor) -> torch.dtype:
    return torch.promote_types(logits.dtype, torch.float32)


class Distribution(NamedTuple):
    """Each row's softmax. What belongs to a whole row has a last dimension of 1."""

    log_p: Tensor
    finite_log_p: Tensor  # With 0 for -inf, so that products with p are 0 there.
    best: Tensor
    temperature: Tensor
    spoiled: Tensor  # These rows are taken to be flat, which keeps NaN out of the derivatives.

    @staticmethod
    def of(logits: Tensor, temperature: float, row_temperature: Tensor | None) -> "Distribution":
        x = logits.to(summing_type(logits)) / 2  # The differences of halves cannot overflow.
        best = x.detach().amax(-1, keepdim=True)
        if row_temperature is None:
            divisor = torch.full_like(best, temperature, dtype=torch.float32)
        else:
            divisor = row_temperature.float()[..., None]
        spoiled = ~(best.isfinite() & is_temperature(divisor))
        divisor = divisor.masked_fill(spoiled, 1).to(x.dtype)
        masked = (x == -torch.inf) & ~spoiled
        distances = (x - best).masked_fill(masked | spoiled, 0) / divisor * 2
        log_p = distances.masked_fill(masked, -torch.inf).log_softmax(-1)
        return Distribution(log_p, log_p.masked_fill(log_p.isinf(), 0), 2 * best, divisor, spoiled)

    def at(self, tokens: Tensor) -> Tensor:
        return self.log_p.gather(-1, tokens.long().clamp(0, self.log_p.shape[-1] - 1))

    def entropy(self) -> Tensor:
        return -(self.log_p.exp() * self.finite_log_p).sum(-1, keepdim=True)

    def variance(self) -> Tensor:
        """Of the log-probabilities."""
        deviations = self.finite_log_p + self.entropy()
        return (self.log_p.exp() * deviations * deviations).sum(-1, keepdim=True)

    def gradient(
        self, tokens: Tensor, grad_logprobs: Tensor, grad_entropy: Tensor | None
    ) -> Tensor:
        """Of the logits. Only rows whose first token is in the vocabulary take part."""
        valid = in_vocabulary(tokens, self.log_p)
        grads = grad_logprobs.to(self.log_p.dtype).where(valid & valid[..., :1], 0)
        has_gradient = (grads != 0).any(-1, keepdim=True)
        weights = grads.sum(-1, keepdim=True)
        if grad_entropy is not None:
            slope = grad_entropy[..., None].where(valid[..., :1], 0)
            has_gradient = has_gradient | (slope != 0)
            weights = weights + slope * (self.finite_log_p + self.entropy())
        result = (-self.log_p.exp() * weights).scatter_add(-1, tokens.long().where(valid, 0), grads)
        result = (result / self.temperature).masked_fill(self.spoiled, 0)
        return result.masked_fill(self.spoiled & has_gradient, torch.nan)


def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    temperature: float,
    row_temperature: Tensor | None,
    with_entropy: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    rows, tokens = Distribution.of(logits, temperature, row_temperature), tokens[..., None]

    def finished(values: Tensor, dtype: torch.dtype) -> Tensor:
        values = values.masked_fill(rows.spoiled | ~in_vocabulary(tokens, logits), torch.nan)
        return values.masked_fill(tokens == IGNORED_TOKEN, 0).to(dtype).contiguous()

    moments = int(with_entropy) + int(row_temperature is not None)
    zeros = torch.zeros_like(rows.best)
    entropy = rows.entropy() if moments > 0 else zeros
    variance = rows.variance() if moments > 1 else zeros
    summary = torch.cat([rows.best, -rows.log_p.amax(-1, keepdim=True), entropy, variance], -1)
    logprobs = finished(rows.at(tokens), torch.float32)
    entropy = finished(entropy, torch.float32) if with_entropy else torch.zeros_like(logprobs)
    # Copies, since autograd would not let a caller change views in place.
    logprobs, entropy = (
        t[..., 0].clone(memory_format=torch.contiguous_format) for t in (logprobs, entropy)
    )
    return logprobs, entropy, finished(summary.detach(), summary_type(logits))


def token_logprobs_grad(
    logits: Tensor,
    tokens: Tensor,
    temperature: float,
    row_temperature: Tensor | None,
    summary: Tensor,
    grad_logprobs: Tensor,
    grad_entropy: Tensor | None,
) -> Tensor:
    rows = Distribution.of(logits, temperature, row_temperature)
    return rows.gradient(tokens, grad_logprobs, grad_entropy).to(logits.dtype).contiguous()
