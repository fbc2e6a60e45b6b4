"""The schemas of the sampler that also returns log-probabilities, and their derivative."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.registry import Operator, define_composite
from . import portable
from .checks import check_on_npu, check_uniform
from .operators import filter_logits, uniform_of
from .portable_scores import IGNORED_TOKEN, LEAST_TEMPERATURE
from .scores import ScoredTokens, score
from .settings import FILTERS, RULES, SCHEMA, SOURCES, Settings

_OP = "sample_with_logprobs"
_MOST_TOP_N = 256
_RESULTS = "(Tensor tokens, Tensor logprobs, Tensor top_tokens, Tensor top_logprobs)"


class _Derivative(NamedTuple):
    """The kept set is piecewise constant, so this is the gradient of scoring the kept logits."""

    logits: Tensor
    tokens: Tensor  # The drawn one, and then the best.
    logprobs: Tensor
    row_temperature: Tensor | None
    settings: Settings
    raw: bool

    def _kept_logits(self) -> Tensor:
        if self.raw or _keeps_all(self.settings):
            return self.logits
        return filter_logits(self.logits, *self.settings)

    def backward(
        self, wanted: Sequence[bool], grads: Sequence[Tensor | None]
    ) -> tuple[Tensor | None, ...]:
        logits, drawn, per_row = self._kept_logits(), self.tokens[:, 0], self.row_temperature
        # A greedy row keeps one logit, which any temperature gives a gradient of 0.
        temperature = 1.0 if self.raw else max(self.settings.temperature or 1.0, LEAST_TEMPERATURE)
        if per_row is not None:
            per_row = per_row.float().flatten()
            per_row = per_row.clamp(min=LEAST_TEMPERATURE).where(per_row > 0, 1)
        with torch.no_grad():
            scored = drawn.masked_fill(drawn < 0, IGNORED_TOKEN)
            summary = score(logits, scored, temperature, per_row, False)[2]

        grad = torch.zeros_like(self.logprobs[:, 0]) if grads[1] is None else grads[1]
        top_grads = torch.zeros_like(self.logprobs[:, 1:]) if grads[3] is None else grads[3]
        of_logits, of_temperature = ScoredTokens(
            logits, self.tokens, temperature, per_row, summary, self.logprobs
        ).gradients(wanted, torch.column_stack([grad, top_grads]), None)
        if of_temperature is None or self.row_temperature is None:
            return of_logits, None
        return of_logits, of_temperature.reshape_as(self.row_temperature)


def _keeps_all(settings: Settings) -> bool:
    numbers_are_off = settings.top_k <= 0 and settings.top_p == 1 and settings.min_p == 0
    has_tensors = any(per_row is not None for _, _, per_row in settings.each())
    return settings.temperature >= LEAST_TEMPERATURE and numbers_are_off and not has_tensors


def _derivative(
    results: Sequence[Tensor], logits: Tensor, u: Tensor, top_n: int, raw: bool, *given: Any
) -> _Derivative:
    # Autograd cannot watch the tensors inside the settings, so they are copied.
    copies: list[Any] = [t.detach().clone() if isinstance(t, Tensor) else t for t in given]
    tokens, logprobs = (torch.column_stack([results[at], results[at + 2]]) for at in (0, 1))
    row_temperature = None if raw else Settings(*given).row_temperature
    return _Derivative(logits, tokens, logprobs, row_temperature, Settings(*copies), raw)


def _check(logits: Tensor, uniform: Tensor, top_n: int, raw: bool, *settings: Any) -> None:
    Settings(*settings).check(_OP, logits)
    check_uniform(_OP, uniform, "logits", logits)
    if not 0 <= top_n <= _MOST_TOP_N:
        raise ValueError(f"{_OP}: top_n is {top_n}, expected a value in [0, {_MOST_TOP_N}]")


def _fake(logits: Tensor, uniform: Tensor, top_n: int, *_: Any) -> tuple[Tensor, ...]:
    shapes = (logits.shape[0],), (logits.shape[0], top_n)
    return tuple(
        logits.new_empty(shape, dtype=dtype)
        for shape in shapes
        for dtype in (torch.int64, torch.float32)
    )


_with_uniform = Operator(
    check=_check,
    check_values=lambda logits, u, n, raw, *settings: Settings(*settings).check_values(_OP, u),
    raises_on_cpu=False,
    check_npu=lambda logits, *_: check_on_npu(_OP, logits),
    fake=_fake,
    portable=lambda logits, u, n, raw, *settings: portable.sample_with_logprobs(
        logits, u, n, raw, Settings(*settings)
    ),
    differentiable=["logits", "row_temperature"],
    derivative=_derivative,
    has_jvp=False,
).define(f"_{_OP}(Tensor logits, Tensor uniform, SymInt top_n, bool raw, {SCHEMA}) -> {_RESULTS}")


def _draw_and_sample(logits: Tensor, top_n: int, raw: bool, *arguments: Any) -> tuple[Tensor, ...]:
    filters, sources, rules = arguments[:8], arguments[8:11], arguments[11:]
    uniform = uniform_of(_OP, logits, *sources)
    return _with_uniform(logits, uniform, top_n, raw, *filters, *rules)


sample_with_logprobs = define_composite(
    f"{_OP}(Tensor logits, SymInt top_n=0, bool raw=False, {FILTERS}, {SOURCES}, {RULES}) "
    f"-> {_RESULTS}",
    _draw_and_sample,
)
