"""Exact nucleus sampling from raw logits."""

from typing import Any

import torch
from torch import Tensor

from .._registry import applier, below_autograd, define, define_composite, dense_like, ops
from . import philox, portable  # noqa: F401 (philox defines an operator)
from .checks import check_one_source, check_per_row, check_uniform, check_vocabulary, draw_uniform
from .settings import SCHEMA, Settings, split_settings


class _Filter(torch.autograd.Function):
    """The kept set is piecewise constant, so kept logits pass their gradient on unchanged."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, settings: tuple[Any, ...]) -> Tensor:
        filtered = below_autograd(ops.filter_logits.default, logits, *settings)
        ctx.save_for_backward(filtered)
        ctx.save_for_forward(filtered)
        return filtered

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor, None]:
        return _Filter.jvp(ctx, g), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Tensor:
        return tangent.masked_fill(~ctx.saved_tensors[0].isfinite(), 0)


def _check_sample(logits: Tensor, uniform: Tensor, *settings: Any) -> None:
    Settings(*settings).check("sample", logits)
    check_uniform("sample", uniform, "logits", logits)


def _sample(logits: Tensor, *arguments: Any) -> Tensor:
    settings = arguments[: len(Settings._fields)]
    uniform, seeds, offsets = (*arguments[len(settings) :], None, None, None)[:3]
    check_one_source("sample", uniform=uniform, seeds=seeds)
    if (seeds is None) != (offsets is None):
        raise ValueError("sample: got one of seeds and offsets, expected both")
    if seeds is not None:
        check_vocabulary("sample", "logits", logits)
        check_per_row("sample", "seeds", seeds, "logits", logits)
        uniform = ops._philox_uniform.default(seeds, offsets)
    return ops._sample.default(
        logits, draw_uniform(logits) if uniform is None else uniform, *settings
    )


_apply_filter = applier(_Filter)

define(
    f"filter_logits(Tensor logits, {SCHEMA}) -> Tensor",
    check=lambda logits, *settings: Settings(*settings).check("filter_logits", logits),
    fake=dense_like,
    portable=portable.filter_logits,
    differentiable=lambda logits, *settings: _apply_filter(logits, settings),
)
define(
    f"_sample(Tensor logits, Tensor uniform, {SCHEMA}) -> Tensor",
    check=_check_sample,
    fake=lambda logits, *_: logits.new_empty(logits.shape[0], dtype=torch.int64),
    portable=portable.sample,
)
define_composite(
    f"sample(Tensor logits, {SCHEMA}, Tensor? uniform=None, Tensor? seeds=None, "
    "Tensor? offsets=None) -> Tensor",
    _sample,
)


def filter_logits(
    logits: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    top_k: int | Tensor = 0,
    top_p: float | Tensor = 1.0,
    min_p: float | Tensor = 0.0,
) -> Tensor:
    """Returns the logits, unscaled, with `-inf` outside the kept set.

    Each setting is a number or a tensor with one value a row. They apply in the order below, and
    ties go to the lower token id. A row with NaN, `+inf` or a bad setting becomes NaN.

    Args:
        logits: `[B, V]`, raw and unsorted.
        temperature: Divides the logits; 0 keeps the best token alone.
        top_k: Keeps the k best tokens; 0 is off.
        top_p: Keeps the fewest best tokens whose share of the remaining mass reaches p; 1 is off.
        min_p: Keeps the tokens that are at least this likely, relative to the best.
    """
    return ops.filter_logits.default(logits, *split_settings(temperature, top_k, top_p, min_p))


def sample(
    logits: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    top_k: int | Tensor = 0,
    top_p: float | Tensor = 1.0,
    min_p: float | Tensor = 0.0,
    uniform: Tensor | None = None,
    generator: torch.Generator | None = None,
    seeds: Tensor | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """Draws a token from each row's kept set, which is that of `filter_logits`.

    The token is the first, in id order, whose running mass exceeds u times the total. u comes from
    torch's generator, or from one of:

    Args:
        uniform: B float32 numbers in `[0, 1]`.
        generator: For eager mode only.
        seeds: int64 `[B]`. With `offsets`, a row's draw depends on these two numbers alone.
        offsets: int64 `[B]`, usually each request's step.

    Returns:
        int64 `[B]`. A row with NaN, `+inf`, no finite logit or a bad setting gives -1.
    """
    if generator is not None:
        check_one_source("sample", uniform=uniform, generator=generator, seeds=seeds)
        uniform = draw_uniform(logits, generator)
    settings = split_settings(temperature, top_k, top_p, min_p)
    return ops.sample.default(logits, *settings, uniform, seeds, offsets)
