import functools
import itertools
import math

from ops.packed_softmax import oracle

from ..verdicts import (
    Operator,
    afford,
    close_to,
    need,
    need_alike,
    need_floats,
    need_integers,
    rises_from_zero,
    spoiled,
)


def _element_count(lengths, heads):
    return heads * sum(n * n for n in lengths)


def _draw(dice, running, gradient):
    lengths, heads = [dice.size(70) for _ in range(dice.size(5))], dice.size(3, least=1)
    shape, dtype = (_element_count(lengths, heads),), dice.float_type()
    if running:
        lengths = dice.integers([0, *itertools.accumulate(lengths)])
    scale = dice.choice([1.0, 1.0, 0.125, 3.0, -0.7, 0.0, 1e-30, 1e30])
    if gradient:
        y, g = dice.floats(shape, dtype).abs() / 8, dice.floats(shape, dtype)
        return [y, g, lengths, heads, scale]
    return [dice.scores(shape, dtype), lengths, heads, scale, dice.chance(0.5)]


def _judge(x, g, lengths, heads, scale, causal=False):
    need_floats(x)
    need_alike(x, x if g is None else g)
    need(x.dim() == 1 and heads > 0 and math.isfinite(scale))
    if isinstance(lengths, list):
        need(min(lengths, default=0) >= 0 and _element_count(lengths, heads) == len(x))
        afford(x.shape)
    else:
        need_integers(lengths)
        need(lengths.dim() == 1 and len(lengths) > 0)
        afford(x.shape, lengths.shape)
        sums = lengths.tolist()
        lengths = [end - start for start, end in itertools.pairwise(sums)]
        if not rises_from_zero(sums) or _element_count(lengths, heads) != len(x):
            return spoiled(x)
    if g is None:
        return close_to(oracle.softmax(x, lengths, heads, scale, causal), x.dtype)
    return close_to(oracle.softmax_grad(x, g, lengths, heads, scale), x.dtype)


OPERATORS = [
    Operator(
        f"{form}_softmax_grad" if gradient else f"{form}_softmax",
        functools.partial(_draw, running=form == "varlen", gradient=gradient),
        _judge if gradient else lambda x, *others: _judge(x, None, *others),
    )
    for form in ("fast", "varlen")
    for gradient in (False, True)
]
