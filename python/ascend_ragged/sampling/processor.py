"""A logits processor for `transformers.generate`, which needs no import of transformers."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .logits import filter_logits


@dataclass(frozen=True, kw_only=True, eq=False)
class LogitsFilter:
    """Stands in for Hugging Face's temperature, top-k, top-p and min-p warpers together.

    Turn those off, or they run as well:
    `generate(do_sample=True, temperature=1.0, top_k=0, top_p=1.0, logits_processor=[...])`.
    """

    temperature: float | Tensor = 1.0
    top_k: int | Tensor = 0
    top_p: float | Tensor = 1.0
    min_p: float | Tensor = 0.0

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        temperature = self.temperature
        kept = filter_logits(
            scores, temperature=temperature, top_k=self.top_k, top_p=self.top_p, min_p=self.min_p
        )
        # At temperature 0 one token is left, and its scale does not matter.
        if isinstance(temperature, Tensor):
            divisor = torch.where(temperature == 0, 1, temperature.float()).reshape(-1, 1)
            return (kept / divisor).to(kept.dtype)
        return kept if temperature in (0, 1) else kept / temperature
