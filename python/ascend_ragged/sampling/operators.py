"""The schemas of the operators on raw logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.checks import check_npu_float, shape_error
from .._core.registry import Operator, define_composite, dense_like
from . import portable
from .checks import check_one_source, check_per_row, check_uniform, check_vocabulary, draw_uniform
from .philox import philox_uniform
from .settings import FILTERS, MIN_TOKENS, SCHEMA, Settings


class _Filter(NamedTuple):
    """The kept set is piecewise constant, so kept logits pass their gradient on unchanged."""

    dropped: Tensor  # Saved in place of the result, which a caller may then change.

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (self.jvp([grad]),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        return tangents[0].masked_fill(self.dropped, 0)


def _check_on_npu(op: str, logits: Tensor) -> None:
    check_npu_float(op, "logits", logits)
    if logits.shape[1] > 2**24:
        raise shape_error(op, "logits", logits, "V of at most 2^24 on an NPU")


def _check_sample(logits: Tensor, uniform: Tensor, *settings: Any) -> None:
    Settings(*settings).check("sample", logits)
    check_uniform("sample", uniform, "logits", logits)


def _draw_and_sample(logits: Tensor, *arguments: Any) -> Tensor:
    *filters, uniform, seeds, offsets, min_tokens = arguments
    check_one_source("sample", uniform=uniform, seeds=seeds)
    if (seeds is None) != (offsets is None):
        raise ValueError("sample: got one of seeds and offsets, expected both")
    if seeds is not None:
        check_vocabulary("sample", "logits", logits)
        check_per_row("sample", "seeds", seeds, "logits", logits)
        uniform = philox_uniform(seeds, offsets)
    uniform = draw_uniform(logits) if uniform is None else uniform
    return _sample(logits, uniform, *filters, min_tokens, False)


filter_logits = Operator(
    check=lambda logits, *settings: Settings(*settings).check("filter_logits", logits),
    check_values=lambda logits, *settings: Settings(*settings).check_values("filter_logits"),
    check_npu=lambda logits, *_: _check_on_npu("filter_logits", logits),
    fake=dense_like,
    portable=lambda logits, *settings: portable.filter_logits(logits, Settings(*settings)),
    differentiable=["logits"],
    derivative=lambda filtered, *_: _Filter(~filtered.isfinite()),
).define(f"filter_logits(Tensor logits, {SCHEMA}) -> Tensor")

_sample = Operator(
    check=_check_sample,
    check_values=lambda logits, u, *settings: Settings(*settings).check_values("sample", u),
    check_npu=lambda logits, *_: _check_on_npu("sample", logits),
    fake=lambda logits, *_: logits.new_empty(logits.shape[0], dtype=torch.int64),
    portable=lambda logits, u, *settings: portable.sample(logits, u, Settings(*settings)),
).define(f"_sample(Tensor logits, Tensor uniform, {SCHEMA}) -> Tensor")

sample = define_composite(
    f"sample(Tensor logits, {FILTERS}, Tensor? uniform=None, Tensor? seeds=None, "
    f"Tensor? offsets=None, {MIN_TOKENS}) -> Tensor",
    _draw_and_sample,
)
