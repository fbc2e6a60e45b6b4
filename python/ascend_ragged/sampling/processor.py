"""A logits processor for `transformers.generate`, which needs no import of transformers."""

from dataclasses import dataclass

from torch import Tensor

from .._core.arguments import as_tensor
from .._core.errors import with_peers_errors
from . import operators
from .checks import check_vocabulary
from .logits import Setting
from .settings import Settings, read_settings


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

    `hf.fuse` puts it in their place. Passed by hand, it needs them turned off:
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
        return operators.filter_and_divide(scores, *settings)
