import torch

from ops.edges import oracle

from ..verdicts import Operator, afford, close_to, need, need_floats, need_integers, spoiled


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


OPERATORS = [
    Operator("edge_aggregate", _draw_aggregate, _judge_aggregate),
    Operator("edge_dot", _draw_dot, _judge_dot),
]
