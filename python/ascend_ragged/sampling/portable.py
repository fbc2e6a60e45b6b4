"""Filtering and sampling in plain PyTorch. Unlike the native kernels, this sorts each row."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._core.capture import exports_to_onnx
from .._core.precision import summing_type, widen
from .settings import Settings, outside_range


def _ranked(x: Tensor) -> tuple[Tensor, Tensor]:
    x = x + 0  # This makes -0 tie with +0 on devices that sort by bits.
    if exports_to_onnx():  # It has no stable sort, but its top-k is one.
        return x.topk(x.shape[1])
    return x.sort(dim=1, descending=True, stable=True)


def _analyse(logits: Tensor, settings: Settings) -> tuple[Tensor, Tensor, Tensor]:
    """Which tokens are kept, every token's weight, and the rows that have no answer."""
    (temperature, top_k, top_p, min_p), bad = settings.columns(logits)
    x = logits.detach().to(summing_type(logits))
    bad = bad | (x.isnan() | (x == torch.inf)).any(1, keepdim=True)
    greedy = temperature == 0
    ranked, order = _ranked(x)
    # At a huge temperature, logits whose difference overflows still have mass.
    shrink = torch.where(temperature > 2.0**64, 0.5, 1.0)
    divisor = temperature.masked_fill(greedy, 1) * shrink
    distances = (ranked * shrink - ranked[:, :1] * shrink) / divisor
    weights = distances.exp().nan_to_num(0)

    rank = torch.arange(x.shape[1], device=x.device)
    least = torch.full_like(top_k, settings.min_tokens_to_keep).masked_fill(greedy, 1)
    top_k = torch.where(top_k > 0, torch.maximum(top_k, least), x.shape[1]).masked_fill(greedy, 1)
    kept = rank < top_k
    if settings.keep_ties:
        kept = kept | (~greedy & (ranked == ranked.gather(1, top_k.clamp(max=x.shape[1]) - 1)))
    likely = distances >= min_p.to(x.dtype).log()
    running = (weights * (kept & likely if settings.min_p_first else kept)).cumsum(1)
    last = (running < top_p * running[:, -1:]).sum(1, keepdim=True)
    kept = kept & ((top_p == 1) | (rank <= last)) & likely
    kept = (kept | (rank < least)) & (ranked > -torch.inf)
    in_id_order = (torch.zeros_like(t).scatter(1, order, t) for t in (kept, weights))
    return next(in_id_order), next(in_id_order), bad


def filter_logits(logits: Tensor, settings: Settings) -> Tensor:
    kept, _, bad = _analyse(logits, settings)
    return logits.masked_fill(~kept, -torch.inf).masked_fill(bad, torch.nan).contiguous()


def divided(kept: Tensor, divisor: float | Tensor) -> Tensor:
    """Moving a row's best logit to 0 leaves its softmax alone.

    That is done where the quotient would overflow, and in the half types, which would round the
    differences between large quotients away.
    """
    best = kept.detach().amax(1, keepdim=True)
    moves = (best / divisor).to(kept.dtype).isinf()
    if kept.element_size() == 2:
        moves = moves | (divisor != 1)
    moved = kept - widen(best).where(moves & best.isfinite(), 0)
    finite = moved.isfinite()  # -inf would make the divisor's gradient NaN.
    return (moved.where(finite, 0) / divisor).where(finite, moved).to(kept.dtype)


def sample(logits: Tensor, uniform: Tensor, settings: Settings) -> Tensor:
    return _draw(logits, uniform, *_analyse(logits, settings))


def _draw(logits: Tensor, uniform: Tensor, kept: Tensor, weights: Tensor, bad: Tensor) -> Tensor:
    u = uniform.reshape(-1, 1)
    bad = bad | outside_range("uniform", u)
    mass = weights * kept
    running = mass.cumsum(1)
    ids = torch.arange(logits.shape[1], device=logits.device).expand_as(mass)
    last = ids.masked_fill(mass == 0, -1).amax(1, keepdim=True)
    # A parallel cumsum need not be level across a token of no mass, so that is ruled out here.
    passed = (running > u * running[:, -1:]) & (mass > 0) & (u < 1)
    return torch.where(passed, ids, last).amin(1).masked_fill(bad.squeeze(1), -1)


def log_distribution(logits: Tensor, kept: Tensor, temperature: Tensor) -> Tensor:
    """The log-softmax of the kept logits over a `[B, 1]` temperature. It is differentiable."""
    x = logits.to(summing_type(logits))
    kept = kept & x.isfinite()
    halves = x.masked_fill(~kept, -torch.inf) / 2  # Their differences cannot overflow.
    distances = (halves - halves.detach().amax(1, keepdim=True)).masked_fill(~kept, 0)
    scaled = distances / temperature.masked_fill(~(temperature > 0), 1) * 2
    # A row that keeps nothing would put NaN into the derivatives.
    return scaled.masked_fill(~kept & kept.any(1, keepdim=True), -torch.inf).log_softmax(1)


def sample_with_logprobs(
    logits: Tensor, uniform: Tensor, top_n: int, raw: bool, settings: Settings
) -> tuple[Tensor, ...]:
    kept, weights, bad = _analyse(logits, settings)
    tokens = _draw(logits, uniform, kept, weights, bad)
    logprobs = log_distribution(logits, kept | raw, settings.temperatures(logits, raw)).float()
    failed = (tokens < 0)[:, None]
    order = _ranked(logits.detach())[1][:, :top_n]
    spare = (0, top_n - order.shape[1])
    top = pad(logprobs.gather(1, order), spare, value=-torch.inf).masked_fill(failed, torch.nan)
    drawn = logprobs.gather(1, tokens.clamp(min=0)[:, None]).masked_fill(failed, torch.nan)
    top_tokens = pad(order, spare).masked_fill(~(top > -torch.inf), -1)
    return tokens, drawn.squeeze(1), top_tokens.contiguous(), top.contiguous()
