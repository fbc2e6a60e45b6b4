"""The records of attention and its gradients. The reference forms every edge's features."""

from typing import Any

import torch
from torch import Tensor

from ..attention.inputs import DIFFERENTIABLE, Inputs, Upstream
from .grouping import slots_of
from .record import Dice, Expected, Record, Samples


def _in_float64(x: Inputs) -> Inputs:
    floats = {name: getattr(x, name) for name in DIFFERENTIABLE if getattr(x, name) is not None}
    return x._replace(**{name: t.detach().double().requires_grad_() for name, t in floats.items()})


def _scores(x: Inputs, src: Tensor, dst: Tensor) -> Tensor:
    bias = 0 if x.bias is None else x.bias
    if x.op == "graph_attention":
        scores = x.factor * (x.target[dst] * x.source[src]).sum(2) + bias
        if x.edge_query is not None:
            scores = scores + torch.einsum("hec,ec->eh", x.edge_query[:, dst], x.edge_attr)
        return scores
    sums = x.target[dst] + x.source[src] + (bias if x.edge_term is None else x.edge_term)
    leaky = torch.nn.functional.leaky_relu(sums, x.factor)
    return leaky if x.att is None else (leaky * x.att).sum(2)


def _results(x: Inputs) -> list[Tensor]:
    loops = torch.arange(min(x.counts) if x.self_loops else 0).expand(2, -1)
    src, dst = torch.cat([x.edge_index, loops], 1)
    replaced = (src == dst) & (torch.arange(len(src)) < len(src) - loops.shape[1]) & x.self_loops
    scores = _scores(x, src, dst).masked_fill(replaced[:, None], -torch.inf)

    def sums(per_edge: Tensor) -> Tensor:
        return per_edge.new_zeros((x.counts[1], *per_edge.shape[1:])).index_add(0, dst, per_edge)

    shift = (sums(scores.new_zeros(scores.shape)) - torch.inf).scatter_reduce(
        0, dst[:, None].expand_as(scores), scores.detach(), "amax"
    )
    terms = (scores - shift[dst]).exp()
    total = sums(terms) + shift.isinf()
    weights = terms / total[dst]
    dropped = (weights if x.keep is None else weights * x.keep)[:, :, None]
    nothing = torch.empty(0)
    return [
        sums(dropped * x.messages[src]),
        sums(dropped * x.edge_attr[:, None]).transpose(0, 1)
        if x.edge_attr is not None
        else nothing,
        weights if x.return_weights else nothing,
        shift,
        total,
    ]


def _expected(results: list[Tensor]) -> list[Expected]:
    """Every input is of about the size 1, and so are the terms that may cancel."""
    return [Expected(t.detach(), t.detach().abs().nan_to_num(posinf=0) + 1) for t in results]


def _gradients(*args: Any) -> list[Expected]:
    inputs = len(Inputs._fields)
    x, upstream = _in_float64(Inputs(*args[:inputs])), Upstream(*args[inputs:])
    with torch.enable_grad():
        grads = upstream.grad_out, upstream.grad_sums, upstream.grad_weights
        pairs = zip(_results(x), grads, strict=False)
        torch.stack([(t * grad).sum() for t, grad in pairs if grad is not None]).sum().backward()
    floats = (getattr(x, name) for name in DIFFERENTIABLE)
    return _expected([torch.empty(0) if t is None else t.grad for t in floats])


def _samples(dice: Dice) -> Samples:
    edges, sources, targets = dice.size(3_000), dice.size(250), dice.size(300)
    index = torch.stack([dice.skewed(edges, sources), dice.skewed(edges, targets)])
    index[1, : edges * 3 // 4] = 1  # A hub.
    graph = (
        index,
        *slots_of(index, sources, targets, False),
        *slots_of(index, sources, targets, True),
    )
    rows, values = edges + sources, dice.values

    def keep(heads: int) -> Tensor:
        return 2.0 * (dice.uniform(rows, heads) < 0.5)

    ends: tuple[Any, ...] = values(targets, 3), values(sources, 3), values(sources, 3, 5)
    per_edge: tuple[Any, ...] = None, values(rows, 3), None, None, None, keep(3)
    yield "GAT, 3 x 5, loops", (*ends, *per_edge, *graph, 0.2, True, False, True)
    ends = values(targets, 8, 16), values(sources, 8, 16), None
    per_edge = values(8, 16) / 4, None, values(edges, 8, 16), None, None, None
    yield "GATv2, 8 x 16", (*ends, *per_edge, *graph, 0.2, False, False, False)
    ends = values(targets, 2, 40), values(sources, 2, 40), values(sources, 2, 8)
    per_edge = None, None, None, values(rows, 12), values(2, targets, 12) / 4, keep(2)
    yield "dot, 2 x 40, edge features", (*ends, *per_edge, *graph, 0.15, True, True, True)


def _backward_samples(dice: Dice) -> Samples:
    for case, args in _samples(dice):
        out, sums, weights, shift, total = (t.float().contiguous() for t in _results(Inputs(*args)))
        grads = (dice.values(*t.shape) if t.numel() else None for t in (out, sums, weights))
        yield case, (*args, out, weights, shift, total, *grads, True)


RECORDS = [
    Record(
        "_attention",
        _samples,
        lambda *args: _expected(_results(_in_float64(Inputs(*args)))),
        [torch.float32],
    ),
    Record("_attention_backward", _backward_samples, _gradients, [torch.float32]),
]
