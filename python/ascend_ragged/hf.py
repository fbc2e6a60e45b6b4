"""Our sampling filter inside Hugging Face's `generate`."""

import math
import weakref
from typing import Any, TypeVar

import torch
import transformers

from ._core.native import backend
from .sampling import LogitsFilter
from .sampling.ties import rows_cut_among_ties

Model = TypeVar("Model", bound=torch.nn.Module)

# In the order in which both `generate` and our filter apply them.
_SETTING_OF = {
    transformers.TemperatureLogitsWarper: "temperature",
    transformers.TopKLogitsWarper: "top_k",
    transformers.TopPLogitsWarper: "top_p",
    transformers.MinPLogitsWarper: "min_p",
}
_RANK_OF = {warper: rank for rank, warper in enumerate(_SETTING_OF)}


class _Warpers(transformers.LogitsProcessor):
    """Stands in for some of the four that follow each other."""

    def __init__(self, warpers: list[Any]) -> None:
        self.warpers = transformers.LogitsProcessorList(warpers)
        names = [_SETTING_OF[type(warper)] for warper in warpers]
        settings = {name: getattr(each, name) for name, each in zip(names, warpers, strict=True)}
        self.filter = LogitsFilter(**settings, min_tokens_to_keep=warpers[-1].min_tokens_to_keep)
        self.has_top_p = "top_p" in names

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if (
            scores.dim() != 2
            or scores.dtype != torch.float32
            or backend(scores.device) == "portable"
        ):
            return self.warpers(input_ids, scores)
        out = self.filter(input_ids, scores)
        if self.has_top_p and len(rows := rows_cut_among_ties(scores, out)):
            out[rows] = self.warpers(input_ids[rows], scores[rows])
        return out


def _is_replaceable(processor: Any) -> bool:
    return (
        type(processor) in _RANK_OF and getattr(processor, "filter_value", -math.inf) == -math.inf
    )


def _can_follow(first: Any, second: Any) -> bool:
    return (
        _is_replaceable(first)
        and _is_replaceable(second)
        and _RANK_OF[type(first)] < _RANK_OF[type(second)]
        and getattr(first, "min_tokens_to_keep", second.min_tokens_to_keep)
        == second.min_tokens_to_keep
    )


def _fused(processors: Any) -> Any:
    runs: list[list[Any]] = []
    for processor in processors:
        if runs and _can_follow(runs[-1][-1], processor):
            runs[-1].append(processor)
        else:
            runs.append([processor])
    # A temperature alone is one division either way.
    filters = (_is_replaceable(run[-1]) and _RANK_OF[type(run[-1])] > 0 for run in runs)
    return type(processors)(
        _Warpers(run) if ours else run[0] for run, ours in zip(runs, filters, strict=True)
    )


class _FusingMethod:
    """A model's `_get_logits_processor`. A bound method would keep a deleted model in memory."""

    def __init__(self, model: Any) -> None:
        self._model = weakref.ref(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return _FusingMethod, (self._model(),)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        model: Any = self._model()
        processors = type(model)._get_logits_processor(model, *args, **kwargs)
        # Continuous batching gives no length. It swaps the warpers for its own, by their classes.
        return _fused(processors) if "input_ids_seq_length" in kwargs else processors


def fuse(model: Model) -> Model:
    """Makes `generate` run our filter in place of its temperature, top-k, top-p and min-p warpers.

    The settings are those that `generate` resolves, and the other processors keep their places.
    Returns the model, which may also be a wrapper such as PEFT's.
    """
    generating = [each for each in model.modules() if hasattr(type(each), "_get_logits_processor")]
    if not generating:
        raise TypeError(
            f"hf.fuse: model is a {type(model).__name__}, expected one that has generate"
        )
    for each in generating:
        vars(each)["_get_logits_processor"] = _FusingMethod(each)
    return model
