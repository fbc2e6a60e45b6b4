import torch

from ascend_ragged.attention.inputs import Inputs, Upstream, rows_among
from ascend_ragged.check.attention import RECORDS
from ascend_ragged.check.record import worst_error

from ..verdicts import Answer, Operator, UndefinedError, afford, need
from .grouping import draw_graph, need_graph, trust_graph

# These form every edge's features in float64, and call none of our operators.
_forward, _gradients = (record.reference for record in RECORDS)
_INPUTS, _NAMES = len(Inputs._fields), "(graph|gat|gatv2)_attention"
NARROW_TYPES = torch.float32, torch.float16, torch.bfloat16


def _shapes(kind, sources, targets, rows, heads, depth, width, features):
    """Of the nine float inputs, with None for those that this kind cannot have."""
    ends = [(count, heads, depth)[: 2 if kind == "gat" else 3] for count in (targets, sources)]
    if kind == "gatv2":
        return [*ends, None, (heads, depth), None, (rows, heads, depth), None, None, (rows, heads)]
    of_edges = [None] * 2 if kind == "gat" else [(rows, features), (heads, targets, features)]
    return [*ends, (sources, heads, width), None, (rows, heads), None, *of_edges, (rows, heads)]


def _draw(dice):
    graph, sources, targets = draw_graph(dice)
    kind, loops = dice.choice(["dot", "dot", "gat", "gatv2"]), dice.chance(0.5)
    rows = graph[0].shape[1] + loops * min(sources, targets)
    shapes = _shapes(kind, sources, targets, rows, *(dice.size(most) for most in (9, 17, 17, 9)))
    floats = [None if shape is None else torch.randn(shape) / 2 for shape in shapes]
    for optional in ([4], [5], [6, 7], [7], [8]):
        if dice.chance(0.4):
            floats = [None if at in optional else tensor for at, tensor in enumerate(floats)]
    floats[8] = None if floats[8] is None else 2.0 * (floats[8] > 0)
    has_features = floats[6] is not None
    return [*floats, *graph, 0.2, loops, has_features, has_features or dice.chance(0.5)]


def _draw_backward(dice):
    args = _draw(dice)
    out, sums, weights, shift, total = (each.values.float() for each in _forward(*args))
    asked = zip((out, sums, weights), (True, *args[-2:]), strict=True)
    grads = (torch.randn(result.shape) if is_asked else None for result, is_asked in asked)
    return [*args, out, weights, shift, total, *grads, True]


def _need_shapes(tensors, shapes):
    for tensor, shape in zip(tensors, shapes, strict=True):
        need(tensor is None or (tensor.dtype, tensor.shape) == (torch.float32, shape))


def _need_inputs(x):
    """Returns the shapes of the result, the edge sums and the weights."""
    need(x.target.dim() in (2, 3) and x.source.dim() > 0 and x.messages.dim() == 3)
    need(x.edge_attr is None or (x.edge_attr.dim() == 2 and x.target.dim() == 3))
    sources, targets, heads, depth = len(x.source), *x.target.shape[:2], x.target.shape[-1]
    need_graph(x[9:14], sources, targets)
    rows = x.edge_index.shape[1] + x.self_loops * min(sources, targets)
    kind = "gatv2" if x.att is not None else "gat" if x.target.dim() == 2 else "dot"
    width, features = x.messages.shape[2], 0 if x.edge_attr is None else x.edge_attr.shape[1]
    need(
        len({t.dtype for t in rows_among(x._asdict()).values()}) == 1
        and x.messages.dtype in NARROW_TYPES
    )
    _need_shapes(
        x.widened()[:9], _shapes(kind, sources, targets, rows, heads, depth, width, features)
    )
    return (targets, heads, width), (heads, targets, features), (rows, heads)


def _trust(x, shapes, *others):
    """The reference's error bounds are for moderate values. tests/ops/attention has the others."""
    floats = [tensor for tensor in (*x[:9], *others) if tensor is not None]
    afford(*shapes, *(tensor.shape for tensor in floats))
    trust_graph(x[9:14], len(x.source), len(x.target))
    is_moderate = abs(x.factor) <= 2 and all((tensor.abs() < 10).all() for tensor in floats)
    if not is_moderate or (x.dropout is not None and (x.dropout < 0).any()):
        raise UndefinedError


def _close_to(expected):
    def verify(*results):
        assert worst_error(results, expected) <= 1

    return Answer(verify)


def _judge(*args):
    x = Inputs(*args)
    _trust(x, _need_inputs(x))
    return _close_to(_forward(*args))


def _judge_backward(*args):
    x, upstream = Inputs(*args[:_INPUTS]), Upstream(*args[_INPUTS:])
    out, _, weights = shapes = _need_inputs(x)
    saved = [out, weights if x.return_weights else (0,), out[:2], out[:2]]
    _need_shapes(upstream[:7], [*saved, *shapes])
    _trust(x, shapes, *upstream[4:7])
    genuine = [each.values.float() for at, each in enumerate(_forward(*x)) if at != 1]
    if not all(map(torch.equal, upstream[:4], genuine)):
        raise UndefinedError
    return _close_to(_gradients(*args))


OPERATORS = [
    Operator("_attention", _draw, _judge, serves=_NAMES),
    Operator("_attention_backward", _draw_backward, _judge_backward, _NAMES, has_derivative=False),
]
