"""Exact nucleus sampling from raw logits."""

import torch
from torch import Tensor

from . import operators
from .checks import check_one_source, draw_uniform
from .settings import split_settings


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
    return operators.filter_logits(logits, *split_settings(temperature, top_k, top_p, min_p))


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
    return operators.sample(logits, *settings, uniform, seeds, offsets)
