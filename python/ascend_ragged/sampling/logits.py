"""Exact nucleus sampling from raw logits."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.arguments import as_float, as_integer, as_tensor, is_listed
from .._core.upload import to_device, upload_list
from . import logprobs, operators
from .checks import check_one_source, draw_uniform
from .settings import read_settings

# A number, or one for each row. None turns a setting off.
Setting = float | Sequence[float | None] | Tensor | None
Counters = int | Sequence[int] | Tensor | None


def _per_row(op: str, name: str, value: Any, logits: Tensor) -> Tensor | None:
    """`uniform`, `seeds` or `offsets` as a tensor."""
    if isinstance(value, Tensor) and value.dim() == 0 and name != "uniform":
        return to_device(value, logits.device).expand(logits.shape[:1])
    if value is None or isinstance(value, Tensor):
        return value
    listed = is_listed(value)
    if name == "uniform":
        numbers = [as_float(op, name, each) for each in (value if listed else [value])]
    else:  # Those from 2^63 on have the same bits as negative ones.
        given = (as_integer(op, name, each) for each in (value if listed else [value]))
        numbers = [each - 2**64 if 2**63 <= each < 2**64 else each for each in given]
        if wide := [each for each in numbers if not -(2**63) <= each < 2**63]:
            raise ValueError(f"{op}: {name} holds {wide[0]}, expected values of 64 bits")
    dtype = torch.float32 if name == "uniform" else torch.int64
    if listed:
        return upload_list(numbers, dtype, logits.device)
    return logits.new_full(logits.shape[:1], numbers[0], dtype=dtype)


def _is_one_number(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.dim() == 0
    return value is not None and not is_listed(value)


def _randomness(
    op: str, logits: Tensor, generator: torch.Generator | None, **sources: Any
) -> list[Tensor | None]:
    """The schemas' uniform, seeds and offsets."""
    if generator is not None:
        check_one_source(
            op, uniform=sources["uniform"], generator=generator, seeds=sources["seeds"]
        )
        sources["uniform"] = draw_uniform(logits, generator)
    per_row = [_per_row(op, name, value, logits) for name, value in sources.items()]
    shared = _is_one_number(sources["seeds"]) and _is_one_number(sources["offsets"])
    if shared and logits.dim() == 2 and logits.shape[0] > 1:
        raise ValueError(
            f"{op}: seeds and offsets are one number each, so all {logits.shape[0]} rows would "
            "draw the same u; expected a seed for each row, such as seed + torch.arange(rows)"
        )
    return per_row


def filter_logits(
    logits: Tensor,
    *,
    temperature: Setting = 1.0,
    top_k: Setting = 0,
    top_p: Setting = 1.0,
    min_p: Setting = 0.0,
    min_tokens_to_keep: int | None = 1,
    keep_ties: bool = False,
    min_p_first: bool = False,
) -> Tensor:
    """Returns the logits, unscaled, with `-inf` outside the kept set.

    Each setting is a number, one for each row, or None for off. They apply in the order below, and
    ties go to the lower token id. A row with NaN, `+inf` or a bad setting becomes NaN.

    Args:
        logits: `[B, V]`, raw and unsorted.
        temperature: Divides the logits; 0 keeps the best token alone.
        top_k: Keeps the k best tokens; 0 and -1 are off.
        top_p: Keeps the fewest best tokens whose share of the remaining mass reaches p; 1 is off.
        min_p: Keeps the tokens that are at least this likely, relative to the best.
        min_tokens_to_keep: No filter leaves fewer, except at temperature 0. One for all rows.
        keep_ties: Top-k keeps every token that ties with the k-th.
        min_p_first: Min-p comes before top-k and top-p. With `keep_ties`, the kept set is vLLM's.
    """
    op, filters = "filter_logits", (temperature, top_k, top_p, min_p)
    settings = read_settings(op, as_tensor(op, "logits", logits), filters, min_tokens_to_keep)
    return operators.filter_logits(logits, *settings, keep_ties, min_p_first)


def sample(
    logits: Tensor,
    *,
    temperature: Setting = 1.0,
    top_k: Setting = 0,
    top_p: Setting = 1.0,
    min_p: Setting = 0.0,
    min_tokens_to_keep: int | None = 1,
    keep_ties: bool = False,
    min_p_first: bool = False,
    uniform: Tensor | None = None,
    generator: torch.Generator | None = None,
    seeds: Counters = None,
    offsets: Counters = None,
) -> Tensor:
    """Draws a token from each row's kept set, which is that of `filter_logits`.

    The token is the first, in id order, whose running mass exceeds u times the total. u comes from
    torch's generator, or from one of:

    Args:
        uniform: B float32 numbers in `[0, 1]`.
        generator: For eager mode only.
        seeds: int64 `[B]`. With `offsets`, a row's draw depends on these two numbers alone.
        offsets: int64 `[B]`, usually each request's step. With several rows, only one of the two
            may be a single number.

    Returns:
        int64 `[B]`. A row with NaN, `+inf`, no finite logit or a bad setting gives -1.
    """
    op, filters = "sample", (temperature, top_k, top_p, min_p)
    rules = (keep_ties, min_p_first)
    *settings, least = read_settings(
        op, as_tensor(op, "logits", logits), filters, min_tokens_to_keep
    )
    draws = _randomness(op, logits, generator, uniform=uniform, seeds=seeds, offsets=offsets)
    return operators.sample(logits, *settings, *draws, least, *rules)


def sample_with_logprobs(
    logits: Tensor,
    *,
    top_n: int = 0,
    raw: bool = False,
    temperature: Setting = 1.0,
    top_k: Setting = 0,
    top_p: Setting = 1.0,
    min_p: Setting = 0.0,
    min_tokens_to_keep: int | None = 1,
    keep_ties: bool = False,
    min_p_first: bool = False,
    uniform: Tensor | None = None,
    generator: torch.Generator | None = None,
    seeds: Counters = None,
    offsets: Counters = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Draws the tokens that `sample` draws, and reports on them and on the best ones.

    Args:
        top_n: How many of the best tokens to list, up to 256. Ties go to the lower id.
        raw: Describes the logits as given, rather than the distribution that was sampled.

    Returns:
        The tokens `[B]`, their float32 log-probabilities `[B]`, the best tokens `[B, top_n]` and
        theirs. Places beyond the tokens with any mass hold -1 and `-inf`, and a bad row -1 and NaN.
    """
    op, filters = "sample_with_logprobs", (temperature, top_k, top_p, min_p)
    rules = (keep_ties, min_p_first)
    *settings, least = read_settings(
        op, as_tensor(op, "logits", logits), filters, min_tokens_to_keep
    )
    draws = _randomness(op, logits, generator, uniform=uniform, seeds=seeds, offsets=offsets)
    return logprobs.sample_with_logprobs(logits, top_n, raw, *settings, *draws, least, *rules)
