"""The schemas of the operators on raw logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.registry import Operator, define_composite, dense_like
from . import portable
from .checks import (
    check_on_npu,
    check_one_source,
    check_per_row,
    check_uniform,
    check_vocabulary,
    draw_uniform,
)
from .philox import check_counters, philox_uniform
from .settings import FILTERS, MIN_TOKENS, SCHEMA, SOURCES, Settings


class _Filter(NamedTuple):
    """The kept set is piecewise constant, so kept logits pass their gradient on unchanged."""

    dropped: Tensor  # Saved in place of the result, which a caller may then change.

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (self.jvp([grad]),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        return tangents[0].masked_fill(self.dropped, 0)


def _check_sample(logits: Tensor, uniform: Tensor, *settings: Any) -> None:
    Settings(*settings).check("sample", logits)
    check_uniform("sample", uniform, "logits", logits)


def uniform_of(
    op: str, logits: Tensor, uniform: Tensor | None, seeds: Tensor | None, offsets: Tensor | None
) -> Tensor:
    check_one_source(op, uniform=uniform, seeds=seeds)
    if (seeds is None) != (offsets is None):
        raise ValueError(f"{op}: got one of seeds and offsets, expected both")
    if seeds is None or offsets is None:
        return draw_uniform(logits) if uniform is None else uniform
    check_vocabulary(op, "logits", logits)
    check_per_row(op, "seeds", seeds, "logits", logits)
    check_counters(op, seeds, offsets)
    return philox_uniform(seeds, offsets)


def _draw_and_sample(logits: Tensor, *arguments: Any) -> Tensor:
    *filters, uniform, seeds, offsets, min_tokens = arguments
    uniform = uniform_of("sample", logits, uniform, seeds, offsets)
    return _sample(logits, uniform, *filters, min_tokens, False)


filter_logits = Operator(
    check=lambda logits, *settings: Settings(*settings).check("filter_logits", logits),
    check_values=lambda logits, *settings: Settings(*settings).check_values("filter_logits"),
    raises_on_cpu=False,
    check_npu=lambda logits, *_: check_on_npu("filter_logits", logits),
    fake=dense_like,
    portable=lambda logits, *settings: portable.filter_logits(logits, Settings(*settings)),
    differentiable=["logits"],
    derivative=lambda filtered, *_: _Filter(~filtered.isfinite()),
).define(f"filter_logits(Tensor logits, {SCHEMA}) -> Tensor")

_sample = Operator(
    check=_check_sample,
    check_values=lambda logits, u, *settings: Settings(*settings).check_values("sample", u),
    raises_on_cpu=False,
    check_npu=lambda logits, *_: check_on_npu("sample", logits),
    fake=lambda logits, *_: logits.new_empty(logits.shape[0], dtype=torch.int64),
    portable=lambda logits, u, *settings: portable.sample(logits, u, Settings(*settings)),
).define(f"_sample(Tensor logits, Tensor uniform, {SCHEMA}) -> Tensor")

sample = define_composite(
    f"sample(Tensor logits, {FILTERS}, {SOURCES}, {MIN_TOKENS}) -> Tensor",
    _draw_and_sample,
)
