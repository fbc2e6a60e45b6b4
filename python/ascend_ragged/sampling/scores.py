"""The log-probabilities and entropy of given tokens.

The operator also returns a summary of each row, from which the gradient follows in one pass: the
largest logit, the log of the total mass relative to that, the entropy, and the variance of the
log-probabilities. `with_entropy` and a temperature tensor each ask for one more of the last two.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

import torch
from torch import Tensor

from .._core.arguments import as_flag, as_float, as_tensor
from .._core.checks import (
    check_float,
    check_form,
    check_integer,
    check_npu_float,
    check_same_device,
    shape_error,
)
from .._core.errors import IndexOutOfRangeError
from .._core.registry import Operator, dense_like
from .._core.upload import to_device
from . import portable_scores as portable
from .portable_scores import IGNORED_TOKEN, Distribution, in_vocabulary, summary_type

_OP = "token_logprobs"
_ROWS = "Tensor logits, Tensor tokens, float temperature, Tensor? row_temperature"
_SUMMARY_FIELDS = 4


def _temperature_error(place: str, value: float) -> ValueError:
    expected = "a positive number in float32's normal range"
    return ValueError(f"{_OP}: temperature{place} is {value!r}, expected {expected}")


def _is_temperature(number: float) -> bool:
    return portable.LEAST_TEMPERATURE <= number <= portable.MOST_TEMPERATURE


def _check_per_row(name: str, values: Tensor, logits: Tensor) -> None:
    if values.shape != logits.shape[:-1]:
        raise shape_error(_OP, name, values, f"{list(logits.shape[:-1])}, a value for each row")
    check_same_device(_OP, name, values, "logits", logits)


def _check_rows(logits: Tensor, tokens: Tensor, temperature: float, per_row: Tensor | None) -> None:
    check_float(_OP, "logits", logits)
    if logits.dim() == 0 or logits.shape[-1] == 0:
        raise shape_error(_OP, "logits", logits, "[..., V] with V of 1 or more")
    check_integer(_OP, "tokens", tokens)
    if not _is_temperature(temperature):
        raise _temperature_error("", temperature)
    if per_row is not None:
        check_float(_OP, "temperature", per_row)
        _check_per_row("temperature", per_row, logits)


def _check(logits: Tensor, tokens: Tensor, *others: Any) -> None:
    _check_rows(logits, tokens, *others[:2])
    _check_per_row("tokens", tokens, logits)


def _check_values(
    logits: Tensor, tokens: Tensor, _: float, per_row: Tensor | None, *__: Any
) -> None:
    tokens = tokens.cpu()
    scored = tokens != IGNORED_TOKEN
    if len(bad := (scored & ~in_vocabulary(tokens, logits)).nonzero()):
        at = bad[0].tolist()
        raise IndexOutOfRangeError(
            f"{_OP}: tokens{at or ''} is {int(tokens[tuple(at)])}, "
            f"expected a value in [0, {logits.shape[-1]}) or {IGNORED_TOKEN}"
        )
    if per_row is not None:
        values = per_row.detach().cpu()
        if len(bad := (scored & ~portable.is_temperature(values.float())).nonzero()):
            at = bad[0].tolist()
            raise _temperature_error(str(at or ""), float(values[tuple(at)]))


def _check_npu(logits: Tensor, *_: Any) -> None:
    check_npu_float(_OP, "logits", logits)
    if logits.shape[-1] > 2**24:
        raise shape_error(_OP, "logits", logits, "V of at most 2^24 on an NPU")


def _check_gradient(logits: Tensor, tokens: Tensor, *others: Any) -> None:
    temperature, row_temperature, summary, grad_logprobs, grad_entropy = others
    _check_rows(logits, tokens, temperature, row_temperature)
    rows, beside = logits.shape[:-1], ("logits", logits)
    if tokens.dim() == 0 or tokens.shape[:-1] != rows or tokens.shape[-1] == 0:
        raise shape_error(_OP, "tokens", tokens, f"{list(rows)} and a last size of 1 or more")
    check_same_device(_OP, "tokens", tokens, *beside)
    check_form(_OP, "summary", summary, summary_type(logits), (*rows, _SUMMARY_FIELDS), beside)
    check_form(_OP, "grad_logprobs", grad_logprobs, torch.float32, tokens.shape, beside)
    if grad_entropy is not None:
        check_form(_OP, "grad_entropy", grad_entropy, torch.float32, rows, beside)


# It takes several tokens a row. Those outside the vocabulary take no part, nor does a row that
# starts with one. A row whose gradients from above are all 0 gets 0, whatever it holds.
_logits_gradient = Operator(
    check=_check_gradient,
    check_npu=_check_npu,
    fake=dense_like,
    portable=portable.token_logprobs_grad,
    has_jvp=False,
).define(
    f"_{_OP}_grad({_ROWS}, Tensor summary, Tensor grad_logprobs, Tensor? grad_entropy) -> Tensor"
)


def _weighted(grad: Tensor, slope: Tensor, valid: Tensor) -> Tensor:
    """Their product where it counts. A log-probability of -inf is so at any temperature."""
    counts = valid & (slope.isfinite() | (slope.isnan() & (grad != 0)))
    return grad.where(counts, 0) * slope.where(counts, 0)


class ScoredTokens(NamedTuple):
    """What the gradients of the log-probabilities of `[..., K]` tokens need."""

    logits: Tensor
    tokens: Tensor
    temperature: float
    row_temperature: Tensor | None
    summary: Tensor
    logprobs: Tensor | None  # Only the temperature's gradient needs them.

    def gradients(
        self, wanted: Sequence[bool], grad_logprobs: Tensor, grad_entropy: Tensor | None
    ) -> tuple[Tensor | None, Tensor | None]:
        """Of the logits and of the temperature."""
        logits, tokens, temperature, row_temperature, summary, logprobs = self
        of_logits = None
        if wanted[0]:
            # The kernel takes the summary for a constant, so it has no derivative of its own.
            gradient = portable.token_logprobs_grad if torch.is_grad_enabled() else _logits_gradient
            of_logits = gradient(*self[:5], grad_logprobs, grad_entropy)
        if not wanted[1] or row_temperature is None or logprobs is None:
            return of_logits, None

        entropy, variance = summary[..., 2:3], summary[..., 3:]
        if torch.is_grad_enabled():
            rows = Distribution.of(logits, temperature, row_temperature)
            logprobs, entropy, variance = rows.at(tokens), rows.entropy(), rows.variance()
            entropy = entropy.masked_fill(rows.spoiled, torch.nan)
            variance = variance.masked_fill(rows.spoiled, torch.nan)
        valid = in_vocabulary(tokens, logits)
        total = -_weighted(grad_logprobs, logprobs + entropy, valid).sum(-1)
        if grad_entropy is not None:
            total = total + _weighted(grad_entropy, variance[..., 0], valid[..., 0])
        divisor = row_temperature.float()
        of_temperature = total / divisor.where(portable.is_temperature(divisor), 1)
        return of_logits, of_temperature.to(row_temperature.dtype)


class _Derivative(NamedTuple):
    logits: Tensor
    tokens: Tensor
    temperature: float
    row_temperature: Tensor | None
    with_entropy: bool
    summary: Tensor
    logprobs: Tensor | None

    def backward(
        self, wanted: Sequence[bool], grads: Sequence[Tensor | None]
    ) -> tuple[Tensor | None, ...]:
        logits, tokens, temperature, row_temperature, with_entropy, summary, logprobs = self
        grad = tokens.new_zeros(tokens.shape, dtype=torch.float32) if grads[0] is None else grads[0]
        scored = ScoredTokens(
            logits, tokens[..., None], temperature, row_temperature, summary.detach(), logprobs
        )
        return scored.gradients(wanted, grad[..., None], grads[1] if with_entropy else None)


def _derivative(results: Sequence[Tensor], *args: Any) -> _Derivative:
    logits, tokens, temperature, row_temperature, with_entropy = args
    # A copy, so that the caller may change the result.
    logprobs = None if row_temperature is None else results[0][..., None].clone()
    return _Derivative(
        logits, tokens, temperature, row_temperature, with_entropy, results[2], logprobs
    )


def _fake(logits: Tensor, *_: Any) -> tuple[Tensor, ...]:
    rows = logits.shape[:-1]
    return (
        logits.new_empty(rows, dtype=torch.float32),
        logits.new_empty(rows, dtype=torch.float32),
        logits.new_empty((*rows, _SUMMARY_FIELDS), dtype=summary_type(logits)),
    )


score = Operator(
    check=_check,
    check_values=_check_values,
    check_npu=_check_npu,
    fake=_fake,
    portable=portable.token_logprobs,
    differentiable=["logits", "row_temperature"],
    derivative=_derivative,
    has_jvp=False,
).define(f"_{_OP}({_ROWS}, bool with_entropy) -> (Tensor logprobs, Tensor entropy, Tensor summary)")


def _read_temperature(value: Any, logits: Tensor) -> tuple[float, Tensor | None]:
    """The schema's temperature and row_temperature."""
    rows = logits.shape[:-1]
    if not isinstance(value, Tensor):
        number = as_float(_OP, "temperature", value)
        if torch.compiler.is_dynamo_compiling() and number != 1 and _is_temperature(number):
            # As an operator's argument, each new value would be compiled anew.
            return 1.0, logits.new_ones(rows, dtype=torch.float32) * number
        return number, None
    if value.dim() == 0:
        return 1.0, to_device(value, logits.device).expand(rows)
    spreads = value.dim() == len(rows) and all(
        size == 1 or size == rows[dim] for dim, size in enumerate(value.shape)
    )
    return 1.0, value.expand(rows) if spreads else value


@overload
def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    return_entropy: Literal[False] = False,
) -> Tensor: ...
@overload
def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    return_entropy: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    return_entropy: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Returns `log_softmax(logits / temperature)` at each token, without forming the softmax.

    Args:
        logits: `[..., V]`. A slice such as `logits[:, :-1]` is read where it lies.
        tokens: `[...]`, int32 or int64. At -100 both results and the row's gradient are 0.
        temperature: A positive number, or a tensor with one for each row. The tensor may be 0-d,
            or have sizes of 1 where rows share a value. It gets a gradient.
        return_entropy: Also returns the entropy of each row's distribution.

    Returns:
        float32 `[...]`, or two such tensors.
    """
    temperatures = _read_temperature(temperature, as_tensor(_OP, "logits", logits))
    with_entropy = as_flag(_OP, "return_entropy", return_entropy)
    logprobs, entropy, _ = score(logits, tokens, *temperatures, with_entropy)
    return (logprobs, entropy) if with_entropy else logprobs
