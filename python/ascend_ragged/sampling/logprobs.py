"""The schemas of the sampler that also returns log-probabilities, and their derivative."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.registry import Operator, define_composite
from . import portable
from .checks import check_on_npu, check_uniform
from .operators import filter_logits, uniform_of
from .settings import FILTERS, RULES, SCHEMA, SOURCES, Settings

_OP = "sample_with_logprobs"
_MOST_TOP_N = 256
_RESULTS = "(Tensor tokens, Tensor logprobs, Tensor top_tokens, Tensor top_logprobs)"


class _Derivative(NamedTuple):
    """The kept set is piecewise constant. Only this backward pass forms `[B, V]` tensors."""

    logits: Tensor
    tokens: Tensor
    top_tokens: Tensor
    row_temperature: Tensor | None
    settings: Settings
    raw: bool

    def backward(
        self, wanted: Sequence[bool], grads: Sequence[Tensor | None]
    ) -> tuple[Tensor | None, ...]:
        logits, settings = self.logits, self.settings._replace(row_temperature=self.row_temperature)
        with torch.no_grad():
            kept = (logits if self.raw else filter_logits(logits, *settings)).isfinite()
        temperature = settings.temperatures(logits, self.raw)
        logprobs = portable.log_distribution(logits, kept, temperature)

        pulls = torch.zeros_like(logprobs)
        for ids, grad in ((self.tokens[:, None], grads[1]), (self.top_tokens, grads[3])):
            if grad is not None:
                pulls = pulls.scatter_add(
                    1, ids.clamp(min=0), grad.reshape(ids.shape).where(ids >= 0, 0).to(pulls.dtype)
                )
        of_logits = pulls - logprobs.exp() * pulls.sum(1, keepdim=True)
        of_logits = of_logits / temperature.masked_fill(~(temperature > 0), 1)
        if not wanted[1] or self.raw or self.row_temperature is None:
            return of_logits.to(logits.dtype), None
        # A row's gradient sums to 0, so its log-probabilities can stand for its scaled logits.
        of_temperature = -(of_logits * logprobs.where(logprobs.isfinite(), 0)).sum(1)
        return of_logits.to(logits.dtype), of_temperature.reshape(self.row_temperature.shape).to(
            self.row_temperature.dtype
        )


def _derivative(
    results: Sequence[Tensor], logits: Tensor, u: Tensor, top_n: int, raw: bool, *given: Any
) -> _Derivative:
    # Autograd cannot watch the tensors inside the settings, so they are copied.
    copies: list[Any] = [t.detach().clone() if isinstance(t, Tensor) else t for t in given]
    return _Derivative(
        logits, results[0], results[2], Settings(*given).row_temperature, Settings(*copies), raw
    )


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
