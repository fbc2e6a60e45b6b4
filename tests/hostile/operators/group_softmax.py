import torch

from ops.group_softmax import oracle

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


def _draw_shape(dice):
    if dice.chance(0.03):  # Enough for several threads.
        return [dice.randint(20_000, 50_000), dice.size(8)]
    return [dice.size(2049), *dice.trailing_sizes()]


def _draw_index(dice, edges):
    nodes = dice.choice([dice.size(least=1), dice.size(least=1), 2**31 - 1, 2**40, 2**63 - 1])
    return dice.ids(edges, nodes), dice.choice([nodes, None])


def _draw_ptr(dice, rows):
    return dice.integers([0, *sorted(dice.randint(0, rows) for _ in range(dice.size(70))), rows])


def _draw_y_and_g(dice):
    shape, dtype = _draw_shape(dice), dice.float_type()
    return dice.floats(shape, dtype).abs() / 8, dice.floats(shape, dtype)


def _draw_graph_softmax(dice):
    x = dice.scores(_draw_shape(dice), dice.float_type())
    return [x, *_draw_index(dice, len(x))]


def _draw_graph_softmax_grad(dice):
    y, g = _draw_y_and_g(dice)
    index, nodes = _draw_index(dice, len(y))
    return [index, y, g, nodes]


def _draw_segment_softmax(dice):
    x = dice.scores(_draw_shape(dice), dice.float_type())
    return [x, _draw_ptr(dice, len(x))]


def _draw_segment_softmax_grad(dice):
    y, g = _draw_y_and_g(dice)
    return [_draw_ptr(dice, len(y)), y, g]


def _need_rows(rows, g, groups):
    need_floats(rows)
    need_alike(rows, rows if g is None else g)
    need_integers(groups)
    need(rows.dim() > 0 and groups.dim() == 1)


def _expected(formula, rows, g, index):
    return formula(rows, index) if g is None else formula(index, rows, g)


def _judge_by_index(formula, rows, g, index, nodes):
    _need_rows(rows, g, index)
    need(len(index) == len(rows))
    need(nodes is None or nodes >= min(len(rows), 1))
    afford(rows.shape)
    index = index.long()
    bad = (index < 0) if nodes is None else (index < 0) | (index >= nodes)
    expected = _expected(formula, rows, g, index)
    expected.values[bad] = torch.nan
    return close_to(expected, rows.dtype, bool(bad.any()))


def _judge_by_ptr(formula, rows, g, ptr):
    _need_rows(rows, g, ptr)
    need(len(ptr) > 0)
    afford(rows.shape, ptr.shape)
    if not rises_from_zero(ptr.tolist()) or ptr[-1] != len(rows):
        return spoiled(rows)
    return close_to(
        _expected(formula, rows, g, torch.repeat_interleave(ptr.long().diff())), rows.dtype
    )


def _operators(kind, prefix, forward, gradient):
    return [
        Operator(
            f"graph_{kind}",
            _draw_graph_softmax,
            lambda x, *ids: _judge_by_index(forward, x, None, *ids),
        ),
        Operator(
            f"{prefix}graph_{kind}_grad",
            _draw_graph_softmax_grad,
            lambda index, y, g, nodes: _judge_by_index(gradient, y, g, index, nodes),
            serves=f"graph_{kind}_grad",
        ),
        Operator(
            f"segment_{kind}",
            _draw_segment_softmax,
            lambda x, ptr: _judge_by_ptr(forward, x, None, ptr),
        ),
        Operator(
            f"{prefix}segment_{kind}_grad",
            _draw_segment_softmax_grad,
            lambda ptr, y, g: _judge_by_ptr(gradient, y, g, ptr),
            serves=f"segment_{kind}_grad",
        ),
    ]


OPERATORS = [
    *_operators("softmax", "", oracle.softmax, oracle.softmax_grad),
    *_operators("log_softmax", "_", oracle.log_softmax, oracle.log_softmax_grad),
]
