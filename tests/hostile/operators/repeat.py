import torch

from ops.repeat import oracle

from ..verdicts import (
    VAST,
    Answer,
    CostlyError,
    Operator,
    afford,
    close_to,
    equals,
    need,
)


def _draw_shape_and_multiples(dice):
    dimensions = dice.choice([0, 1, 1, 2, 2, 3, 4, 10])
    most = {0: 9, 1: 300, 2: 33, 3: 9, 4: 4}.get(dimensions, 2)
    least = int(dimensions > 4 or dice.chance(0.5))
    shape = [dice.size(most, least) for _ in range(dimensions)]
    return shape, [dice.size(min(most, 7), least) for _ in range(dimensions + dice.size(2) // 2)]


def _repeated(shape, multiples):
    need(len(multiples) >= len(shape) and min([0, *shape, *multiples]) == 0)
    padded = [1] * (len(multiples) - len(shape)) + list(shape)
    return [size * n for size, n in zip(padded, multiples, strict=True)]


def _draw_repeat(dice):
    shape, multiples = _draw_shape_and_multiples(dice)
    return [dice.anything(shape), multiples]


def _draw_sum(dice):
    shape, multiples = _draw_shape_and_multiples(dice)
    return [dice.floats(_repeated(shape, multiples), dice.float_type()), shape, multiples]


def _judge_repeat(x, multiples):
    afford(_repeated(x.shape, multiples), x.shape, multiples)
    return equals(oracle.repeat(x, multiples))


def _judge_sum(copies, shape, multiples):
    need(list(copies.shape) == _repeated(shape, multiples))
    need(copies.is_floating_point() or copies.is_complex())
    if copies.numel() >= VAST:  # As in torch.sum, an expanded input takes time but no memory.
        raise CostlyError
    afford(copies.shape, shape, multiples)
    parts = (copies.real, copies.imag) if copies.is_complex() else (copies,)
    answers = [close_to(oracle.sum_repeats(part, shape, multiples), part.dtype) for part in parts]

    def verify(total):
        assert total.dtype == copies.dtype
        found = torch.view_as_real(total).unbind(-1) if total.is_complex() else (total,)
        for answer, part in zip(answers, found, strict=True):
            answer.verify(part)

    return Answer(verify)


OPERATORS = [
    Operator("repeat", _draw_repeat, _judge_repeat),
    Operator("_sum_repeats", _draw_sum, _judge_sum),
]
