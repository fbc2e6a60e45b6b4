"""The schemas of the operators on raw logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.precision import widen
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
from .settings import FILTERS, RULES, SCHEMA, SOURCES, Settings

_ROUNDS_TO_ZERO = 2.0**-150  # In float32, where settings are used.


class _Filter(NamedTuple):
    """The kept set is piecewise constant, so kept logits pass their gradient on unchanged."""

    dropped: Tensor  # Saved in place of the result, which a caller may then change.

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor]:
        return (self.jvp([grad]),)

    def jvp(self, tangents: Sequence[Tensor]) -> Tensor:
        return tangents[0].masked_fill(self.dropped, 0)


def _divisor(temperature: float, row_temperature: Tensor | None) -> float | Tensor:
    """At temperature 0 one token is left, and its scale does not matter."""
    if row_temperature is None:
        return temperature if temperature > _ROUNDS_TO_ZERO else 1
    column = row_temperature.float().reshape(-1, 1)
    return column.where(column > 0, 1)


class _Division(NamedTuple):
    """Of the filter that divides. The amount by which it moves a row counts as a constant."""

    dropped: Tensor
    logits: Tensor | None  # Only the temperatures' gradient needs them.
    temperature: float
    row_temperature: Tensor | None

    def backward(self, wanted: Sequence[bool], grad: Tensor) -> tuple[Tensor, Tensor | None]:
        per_row, divisor = self.row_temperature, _divisor(self.temperature, self.row_temperature)
        of_logits = widen(grad).masked_fill(self.dropped, 0) / divisor
        if self.logits is None or per_row is None:
            return of_logits.to(grad.dtype), None
        quotients = portable.divided(self.logits.masked_fill(self.dropped, -torch.inf), divisor)
        of_temperature = -(of_logits * quotients.masked_fill(self.dropped, 0)).sum(1)
        of_temperature = of_temperature.reshape(per_row.shape).where(per_row > 0, 0)
        return of_logits.to(grad.dtype), of_temperature.to(per_row.dtype)


def _division(result: Tensor, logits: Tensor, *given: Any) -> _Division:
    temperature, per_row = (settings := Settings(*given)).temperature, settings.row_temperature
    learns = per_row is not None and per_row.requires_grad
    return _Division(~result.isfinite(), logits if learns else None, temperature, per_row)


def _filter_and_divide_portably(logits: Tensor, *given: Any) -> Tensor:
    settings = Settings(*given)
    divisor = _divisor(settings.temperature, settings.row_temperature)
    return portable.divided(portable.filter_logits(logits, settings), divisor)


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
    filters, sources, rules = arguments[:8], arguments[8:11], arguments[11:]
    uniform = uniform_of("sample", logits, *sources)
    return _sample(logits, uniform, *filters, *rules)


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

filter_and_divide = Operator(
    check=lambda logits, *settings: Settings(*settings).check("LogitsFilter", logits),
    check_values=lambda logits, *settings: Settings(*settings).check_values("LogitsFilter"),
    raises_on_cpu=False,
    check_npu=lambda logits, *_: check_on_npu("LogitsFilter", logits),
    fake=dense_like,
    portable=_filter_and_divide_portably,
    differentiable=["logits", "row_temperature"],
    derivative=_division,
    has_jvp=False,
).define(f"_filter_and_divide(Tensor logits, {SCHEMA}) -> Tensor")

_sample = Operator(
    check=_check_sample,
    check_values=lambda logits, u, *settings: Settings(*settings).check_values("sample", u),
    raises_on_cpu=False,
    check_npu=lambda logits, *_: check_on_npu("sample", logits),
    fake=lambda logits, *_: logits.new_empty(logits.shape[0], dtype=torch.int64),
    portable=lambda logits, u, *settings: portable.sample(logits, u, Settings(*settings)),
).define(f"_sample(Tensor logits, Tensor uniform, {SCHEMA}) -> Tensor")

sample = define_composite(
    f"sample(Tensor logits, {FILTERS}, {SOURCES}, {RULES}) -> Tensor",
    _draw_and_sample,
)
