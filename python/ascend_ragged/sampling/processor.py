"""A logits processor for `transformers.generate`, which needs no import of transformers."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._core.arguments import as_tensor
from .._core.errors import with_peers_errors
from .._core.precision import widen
from . import operators
from .checks import check_vocabulary
from .logits import Setting
from .settings import Settings, read_settings

_ROUNDS_TO_ZERO = 2.0**-150  # In float32, where settings are used.


def _divided(kept: Tensor, divisor: float | Tensor) -> Tensor:
    """Moving a row's best logit to 0 leaves its softmax alone.

    That is done where the quotient would overflow, and in the half types, which would round the
    differences between large quotients away.
    """
    best = kept.detach().amax(1, keepdim=True)
    moves = (best / divisor).to(kept.dtype).isinf()
    if kept.element_size() == 2:
        moves = moves | (divisor != 1)
    moved = kept - widen(best).where(moves & best.isfinite(), 0)
    if isinstance(divisor, Tensor) and divisor.requires_grad:  # -inf would make its gradient NaN.
        finite = moved.isfinite()
        return (moved.where(finite, 0) / divisor).where(finite, moved).to(kept.dtype)
    return (moved / divisor).to(kept.dtype)


def _check_row_counts(op: str, settings: Settings, scores: Tensor) -> None:
    for name, _, per_row in settings.each():
        if per_row is not None and per_row.shape[0] != scores.shape[0]:
            raise ValueError(
                f"{op}: {name} has {per_row.shape[0]} values, expected {scores.shape[0]}, one for "
                "each row of scores. generate repeats each prompt num_beams or "
                "num_return_sequences times: repeat its settings too, with repeat_interleave"
            )


@dataclass(frozen=True, kw_only=True, eq=False)
class LogitsFilter:
    """Stands in for Hugging Face's temperature, top-k, top-p and min-p warpers together.

    Turn those off, or they run as well:
    `generate(do_sample=True, temperature=1.0, top_k=0, top_p=1.0, logits_processor=[...])`.
    As with them, top-k keeps every token that ties with the k-th, and beam search needs a
    `min_tokens_to_keep` of one more than the number of end tokens.
    """

    temperature: Setting = 1.0
    top_k: Setting = 0
    top_p: Setting = 1.0
    min_p: Setting = 0.0
    min_tokens_to_keep: int | None = 1

    @with_peers_errors
    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        op, filters = "LogitsFilter", (self.temperature, self.top_k, self.top_p, self.min_p)
        given = read_settings(op, as_tensor(op, "scores", scores), filters, self.min_tokens_to_keep)
        settings = Settings(*given, keep_ties=True)  # type: ignore[misc]
        check_vocabulary(op, "scores", scores)
        _check_row_counts(op, settings, scores)
        settings.check(op, scores)
        kept = operators.filter_logits(scores, *settings)
        # At temperature 0 one token is left, and its scale does not matter.
        if settings.row_temperature is not None:
            temperature = settings.row_temperature.float().reshape(-1, 1)
            return _divided(kept, torch.where(temperature == 0, 1, temperature))
        if settings.temperature <= _ROUNDS_TO_ZERO or settings.temperature == 1:
            return kept
        if settings.temperature > 1 and kept.element_size() > 2:
            return kept / settings.temperature
        return _divided(kept, settings.temperature)
