"""A logits processor for `transformers.generate`, which needs no import of transformers."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._core.arguments import as_tensor
from . import operators
from .logits import Setting
from .settings import Settings, read_settings

_ROUNDS_TO_ZERO = 2.0**-150  # In float32, where settings are used.


def _divided(kept: Tensor, divisor: float | Tensor) -> Tensor:
    """A row whose best logit would overflow is first moved to 0, which leaves its softmax alone."""
    best = kept.detach().amax(1, keepdim=True)
    overflows = best.isfinite() & (best / divisor).to(kept.dtype).isinf()
    return ((kept - best.masked_fill(~overflows, 0)) / divisor).to(kept.dtype)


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

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        op, filters = "LogitsFilter", (self.temperature, self.top_k, self.top_p, self.min_p)
        given = read_settings(op, as_tensor(op, "scores", scores), filters, self.min_tokens_to_keep)
        settings = Settings(*given, keep_ties=True)  # type: ignore[misc]
        kept = operators.filter_logits(scores, *settings)
        # At temperature 0 one token is left, and its scale does not matter.
        if settings.row_temperature is not None:
            temperature = settings.row_temperature.float().reshape(-1, 1)
            return _divided(kept, torch.where(temperature == 0, 1, temperature))
        if settings.temperature <= _ROUNDS_TO_ZERO or settings.temperature == 1:
            return kept
        if settings.temperature > 1:
            return kept / settings.temperature
        return _divided(kept, settings.temperature)
