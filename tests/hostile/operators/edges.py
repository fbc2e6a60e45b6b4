import torch

from ops.edges import oracle

from ..verdicts import (
    Operator,
    UndefinedError,
    afford,
    close_to,
    need,
    need_alike,
    need_floats,
    need_integers,
    spoiled,
)
from .grouping import draw_graph, need_graph, trust, trust_graph


def _draw(dice):
    """Returns src_index, dst_index, the target count, and features of the sources."""
    edges, sources, targets = dice.size(), dice.size(70, least=1), dice.size(least=1)
    features = dice.floats((sources, dice.size(9), dice.size(70)), dice.float_type())
    return dice.ids(edges, sources), dice.ids(edges, targets), targets, features


def _type_beside(dice, features):
    return dice.float_type() if dice.chance(0.2) else features.dtype


def _draw_aggregate(dice):
    src, dst, nodes, value = _draw(dice)
    weight = dice.floats((len(src), value.shape[1]), _type_beside(dice, value))
    return [weight, value, src, dst, nodes]


def _draw_dot(dice):
    src, dst, nodes, key = _draw(dice)
    return [dice.floats((nodes, *key.shape[1:]), _type_beside(dice, key)), key, src, dst]


def _safe_edges(src, dst, features, targets):
    """Each index with 0 for an id out of range, and where those were."""
    need_integers(src, dst)
    need(src.dim() == 1 and src.shape == dst.shape)
    need(min(len(features), targets) >= min(len(src), 1))
    afford(features.shape, *((rows, *features.shape[1:]) for rows in (targets, len(src))))
    for index, count in ((src.long(), len(features)), (dst.long(), targets)):
        bad = (index < 0) | (index >= count)
        yield index.masked_fill(bad, 0), bad


def _judge_aggregate(weight, value, src, dst, nodes):
    need_floats(weight, value)
    need(value.dim() == 3 and weight.shape == (src.numel(), value.shape[1]))
    (src, bad_src), (dst, bad_dst) = _safe_edges(src, dst, value, nodes)
    terms = weight.masked_fill(bad_src[:, None], torch.nan), value, src, dst
    dtype = torch.promote_types(weight.dtype, value.dtype)
    if bad_dst.any():
        return spoiled(torch.empty(nodes, *value.shape[1:], dtype=dtype))
    return close_to(oracle.aggregate(*terms, nodes), dtype, bool(bad_src.any()))


def _judge_dot(query, key, src, dst):
    need_floats(query, key)
    need(key.dim() == 3 and query.shape[1:] == key.shape[1:])
    (src, bad_src), (dst, bad_dst) = _safe_edges(src, dst, key, len(query))
    expected, bad = oracle.dot(query, key, src, dst), bad_src | bad_dst
    expected.values[bad] = torch.nan
    return close_to(expected, torch.promote_types(query.dtype, key.dtype), bool(bad.any()))


def _draw_messages(dice):
    graph, sources, targets = draw_graph(dice)
    loops, how = dice.chance(0.5), dice.choice(["sum", "mean", "max", "min"])
    rows, dtype = graph[0].shape[1] + loops * min(sources, targets), dice.float_type()
    shape = [sources, *dice.trailing_sizes()]
    x, weight = (
        (4 * torch.randn(sizes)).round().to(dtype) / 4  # These multiply exactly, and often tie.
        for sizes in (shape, [rows, *shape[1 : dice.choice([1, 2])]])
    )
    may_weigh = how in ("sum", "mean") or dtype.itemsize > 2
    return [x, weight if may_weigh and dice.chance(0.6) else None, *graph, loops, how]


def _draw_messages_grad(dice):
    x, weight, *graph, loops, how = _draw_messages(dice)
    grad = torch.randn(len(graph[2]) - 1, *x.shape[1:]).to(x.dtype)
    out = oracle.messages(x, weight, graph[0], len(grad), how, loops, grad)[0].values.to(x.dtype)
    return [grad, weight, *graph, loops, how, *((x, out) if how in ("max", "min") else [None] * 2)]


def _need_messages(rows, weight, graph, sources, loops):
    """Returns the number of targets."""
    need_floats(rows)
    need_graph(graph, sources, targets := graph[2].numel() - 1)
    if weight is not None:
        edges = graph[0].shape[1] + loops * min(sources, targets)
        need(weight.dtype == rows.dtype and weight.shape in [(edges,), (edges, *rows.shape[1:2])])
    return targets


def _trust_messages(rows, weight, graph, sources, targets):
    afford(*([count, *rows.shape[1:]] for count in (sources, targets, graph[1].shape[1])))
    trust_graph(graph, sources, targets)
    # The oracle forms shares, of which special values make NaN. test_aggregate_calls.py has those.
    if not all(t is None or (4 * t.double()).frac().eq(0).all() for t in (rows, weight)):
        raise UndefinedError


def _judge_messages(x, weight, *rest):
    *graph, loops, how = rest
    need(x.dim() > 0 and (weight is None or how in ("sum", "mean") or x.element_size() > 2))
    targets = _need_messages(x, weight, graph, len(x), loops)
    _trust_messages(x, weight, graph, len(x), targets)
    grad = x.new_zeros(targets, *x.shape[1:])
    return close_to(oracle.messages(x, weight, graph[0], targets, how, loops, grad)[0], x.dtype)


def _judge_messages_grad(grad, weight, *rest):
    *graph, loops, how, x, out = rest
    need(grad.dim() > 0 and (weight is None or how in ("sum", "mean") or grad.element_size() > 2))
    shape = (graph[4].numel() - 1, *grad.shape[1:])
    need(len(grad) == _need_messages(grad, weight, graph, shape[0], loops))
    if x is None:
        x = grad.new_zeros(()).expand(shape)
    else:
        need_alike(out, grad)
        need((x.dtype, x.shape) == (grad.dtype, shape))
    _trust_messages(x, weight, graph, len(x), len(grad))
    if not grad.isfinite().all():
        raise UndefinedError
    best, of_x, _ = oracle.messages(x, weight, graph[0], len(grad), how, loops, grad)
    if out is not None:
        trust([out.double()], [best.values])
    return close_to(of_x, grad.dtype)


OPERATORS = [
    Operator("_aggregate", _draw_messages, _judge_messages, serves="aggregate"),
    Operator("_aggregate_grad", _draw_messages_grad, _judge_messages_grad, serves="aggregate"),
    Operator("edge_aggregate", _draw_aggregate, _judge_aggregate),
    Operator("edge_dot", _draw_dot, _judge_dot),
]
