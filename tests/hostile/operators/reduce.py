import torch

from ops.reduce import oracle
from ops.reduce.verify import REDUCTIONS

from ..verdicts import (
    Operator,
    UndefinedError,
    afford,
    close_to,
    need,
    need_alike,
    need_floats,
    need_integers,
    rises_from_zero,
    spoiled,
)
from .grouping import row_slots, trust


def _draw_by_index(dice):
    nodes, rows = dice.size(least=1), dice.size(2049)
    src = dice.floats([rows, *dice.trailing_sizes()], dice.float_type())
    return [
        src.round() if dice.chance(0.3) else src,
        dice.ids(rows, nodes),
        nodes,
        dice.choice(REDUCTIONS),
    ]


def _ptr(index, nodes):
    return torch.searchsorted(index.long().sort().values, torch.arange(nodes + 1)).to(index.dtype)


def _draw_by_ptr(dice):
    src, index, nodes, how = _draw_by_index(dice)
    return [src, _ptr(index, nodes), how]


def _draw_gradient(dice):
    src, index, nodes, how = _draw_by_index(dice)
    by_ptr = dice.chance(0.5)
    index = index.sort().values if by_ptr else index
    out = oracle.reduce(src, index, nodes, how).values.to(src.dtype)
    groups = (_ptr(index, nodes), len(src)) if by_ptr else (index, None)
    saved = (None, None) if how in ("sum", "mean") else (src, out)
    grouping = row_slots(index, nodes) if not by_ptr and dice.chance(0.5) else (None, None)
    return [torch.randn(out.shape).to(src.dtype), *groups, *saved, how, *grouping]


def _draw_grouped(dice):
    args = _draw_by_index(dice)
    return [*args, *row_slots(*args[1:3])]


def _need_grouping(index, nodes, slots, ptr):
    need(ptr is not None)  # No draw has the shape of an NPU's own grouping.
    need(slots.dtype == ptr.dtype == torch.int32 and ptr.shape == (nodes + 1,) and slots.dim() == 2)
    spare = slots.shape[1] - len(index)
    need(len(slots) == 3 and 0 <= spare <= nodes)
    need(max(slots.shape[1], nodes) < 2**31)


def _trust_grouping(index, nodes, *grouping):
    if _index(index, None, nodes) is None:
        raise UndefinedError
    trust(grouping, row_slots(index, nodes))


def _need_rows(rows, groups, how):
    need_floats(rows)
    need_integers(groups)
    need(rows.dim() > 0 and groups.dim() == 1 and how in REDUCTIONS)


def _index(groups, rows, nodes):
    """Of an index, or of boundaries if `rows` is given. None if they are bad."""
    if rows is None:
        return None if ((groups < 0) | (groups.long() >= nodes)).any() else groups.long()
    is_good = rises_from_zero(groups.tolist()) and int(groups[-1]) == rows
    return torch.repeat_interleave(groups.long().diff()) if is_good else None


def _judge(src, groups, rows, nodes, how):
    shape = (nodes, *src.shape[1:])
    afford(src.shape, groups.shape, shape)
    if (index := _index(groups, rows, nodes)) is None:
        return spoiled(src.new_empty(shape))
    return close_to(oracle.reduce(src, index, nodes, how), src.dtype)


def _judge_by_index(src, index, nodes, how):
    _need_rows(src, index, how)
    need(len(index) == len(src) and nodes >= min(len(src), 1))
    return _judge(src, index, None, nodes, how)


def _judge_grouped(src, index, nodes, how, *grouping):
    _need_rows(src, index, how)
    _need_grouping(index, nodes, *grouping)
    need(len(index) == len(src) and nodes >= min(len(src), 1))
    _trust_grouping(index, nodes, *grouping)
    return _judge(src, index, None, nodes, how)


def _judge_by_ptr(src, ptr, how):
    _need_rows(src, ptr, how)
    need(len(ptr) > 0)
    return _judge(src, ptr, len(src), len(ptr) - 1, how)


def _judge_gradient(grad, groups, rows, src, out, how, slots, ptr):
    _need_rows(grad, groups, how)
    if slots is not None:
        _need_grouping(groups, len(grad), slots, ptr)
    shape = (len(groups) if rows is None else rows, *grad.shape[1:])
    need(
        len(grad) >= min(len(groups), 1)
        if rows is None
        else rows >= 0 and len(groups) == len(grad) + 1
    )
    need((src is None) == (out is None) == (how in ("sum", "mean")))
    if src is not None:
        need_alike(out, grad)
        need((src.dtype, src.shape) == (grad.dtype, shape))
    if slots is not None:
        _trust_grouping(groups, len(grad), slots, ptr)
    afford(grad.shape, groups.shape, shape)
    if (index := _index(groups, rows, len(grad))) is not None:
        return close_to(oracle.gradient(grad, index, src, out, how), grad.dtype)
    if how != "sum" or rows is not None:
        return spoiled(grad.new_empty(shape))
    bad = (groups < 0) | (groups.long() >= len(grad))
    expected = oracle.gradient(grad, groups.masked_fill(bad, 0), None, None, how)
    expected.values[bad] = torch.nan
    return close_to(expected, grad.dtype, bad_values=True)


OPERATORS = [
    Operator("graph_reduce", _draw_by_index, _judge_by_index),
    Operator("_grouped_reduce", _draw_grouped, _judge_grouped, serves="graph_reduce"),
    Operator("segment_reduce", _draw_by_ptr, _judge_by_ptr),
    Operator("_reduce_grad", _draw_gradient, _judge_gradient, serves="reduce_grad"),
]
