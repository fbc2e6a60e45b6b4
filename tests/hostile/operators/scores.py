import torch

from ops.sampling import score_oracle as oracle
from support.accuracy import Expected, assert_accurate

from ..verdicts import (
    Answer,
    Operator,
    UndefinedError,
    afford,
    close_to,
    need,
    need_floats,
    need_integers,
)

_TEMPERATURES = (1.0, 1.0, 0.7, 1e-3, 50.0)


def _draw_rows(dice, *listed):
    rows = [dice.size(5) for _ in range(dice.choice([0, 1, 1, 2, 4]))]
    vocabulary = dice.size(4099 if len(rows) < 3 else 70, least=1)
    tokens = torch.randint(vocabulary, [*rows, *listed])
    tokens = dice.integers(tokens.masked_fill(torch.rand(tokens.shape) < 0.2, -100))
    per_row = (0.25 + torch.rand(rows)).to(dice.float_type()) if dice.chance(0.3) else None
    logits = dice.scores((*rows, vocabulary), dice.float_type())
    return [logits, tokens, dice.choice(_TEMPERATURES), per_row]


def _summary_type(logits):
    return torch.promote_types(logits.dtype, torch.float32)


def _checked_temperature(logits, tokens, temperature, per_row):
    need_floats(logits)
    need_integers(tokens)
    need(logits.dim() > 0 and logits.shape[-1] > 0)
    need(torch.finfo().tiny <= temperature <= torch.finfo().max)
    if per_row is None:
        return temperature
    need_floats(per_row)
    need(per_row.shape == logits.shape[:-1])
    return per_row


def _judge_scores(logits, tokens, number, per_row, with_entropy):
    temperature = _checked_temperature(logits, tokens, number, per_row)
    need(tokens.shape == logits.shape[:-1])
    afford(logits.shape)
    is_bad = (tokens < 0) | (tokens.long() >= logits.shape[-1])
    is_bad |= oracle.temperatures(logits, temperature)[..., 0].isnan()

    def verify(logprobs, entropy, _):
        expected = oracle.scores(logits, tokens, temperature)
        if not with_entropy:
            expected[1] = Expected(*torch.zeros(2, *tokens.shape, dtype=torch.float64))
        assert_accurate(logprobs, expected[0], torch.float32)
        assert_accurate(entropy, expected[1], torch.float32)

    return Answer(verify, bad_values=bool((is_bad & (tokens != -100)).any()))


def _draw_gradient(dice):
    logits, tokens, number, per_row = rows = _draw_rows(dice, dice.size(9, least=1))
    summary = oracle.summary(logits, number if per_row is None else per_row)
    grad_entropy = torch.randn(tokens.shape[:-1]) if dice.chance(0.5) else None
    return [*rows, summary.to(_summary_type(logits)), torch.randn(tokens.shape), grad_entropy]


def _judge_gradient(logits, tokens, number, per_row, summary, grad_logprobs, grad_entropy):
    temperature, rows = _checked_temperature(logits, tokens, number, per_row), logits.shape[:-1]
    need(tokens.dim() > 0 and tokens.shape[:-1] == rows and tokens.shape[-1] > 0)
    need((summary.dtype, summary.shape) == (_summary_type(logits), (*rows, 4)))
    need((grad_logprobs.dtype, grad_logprobs.shape) == (torch.float32, tokens.shape))
    need(grad_entropy is None or (grad_entropy.dtype, grad_entropy.shape) == (torch.float32, rows))
    afford(logits.shape, tokens.shape)
    true_summary = oracle.summary(logits, temperature).to(summary.dtype)
    if not torch.allclose(summary, true_summary, rtol=0, atol=0, equal_nan=True):
        raise UndefinedError
    if any(grad is not None and grad.isinf().any() for grad in (grad_logprobs, grad_entropy)):
        raise UndefinedError  # The order of the sums decides between NaN and an infinity.
    expected = oracle.gradient(logits, tokens, temperature, grad_logprobs, grad_entropy)
    return close_to(expected, logits.dtype)


OPERATORS = [
    Operator(
        "_token_logprobs",
        lambda dice: [*_draw_rows(dice), dice.chance(0.5)],
        _judge_scores,
        serves="token_logprobs",
    ),
    Operator(
        "_token_logprobs_grad",
        _draw_gradient,
        _judge_gradient,
        serves="token_logprobs",
        has_derivative=False,
    ),
]
