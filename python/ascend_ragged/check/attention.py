"""The records of attention and its gradients. The reference forms every edge's features."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..attention.inputs import DIFFERENTIABLE, Inputs, Upstream
from .grouping import slots_of
from .record import Dice, Expected, Record, Samples


def _with_leaves(x: Inputs, change: Callable[[Tensor], Tensor]) -> Inputs:
    floats = {name: getattr(x, name) for name in DIFFERENTIABLE if getattr(x, name) is not None}
    leaves: dict[str, Any] = {name: change(t.detach()) for name, t in floats.items()}
    return x._replace(**{name: t.requires_grad_() for name, t in leaves.items()})


def _magnitudes(x: Inputs) -> Inputs:
    return _with_leaves(x, Tensor.abs)._replace(factor=abs(x.factor))


def _ends(x: Inputs) -> Tensor:
    loops = torch.arange(min(len(x.source), len(x.target)) if x.self_loops else 0).expand(2, -1)
    return torch.cat([x.graph.given_edges(), loops], 1)


def _sums(x: Inputs, per_edge: Tensor) -> Tensor:
    zeros = per_edge.new_zeros((len(x.target), *per_edge.shape[1:]))
    return zeros.index_add(0, _ends(x)[1], per_edge)


def _scores(x: Inputs) -> Tensor:
    src, dst = _ends(x)
    bias = 0 if x.bias is None else x.bias
    if x.op == "graph_attention":
        scores = x.factor * (x.target[dst] * x.source[src]).sum(2) + bias
        if x.edge_query is not None:
            scores = scores + torch.einsum("hec,ec->eh", x.edge_query[:, dst], x.edge_attr)
        return scores
    sums = x.target[dst] + x.source[src] + (bias if x.edge_term is None else x.edge_term)
    leaky = torch.nn.functional.leaky_relu(sums, x.factor)
    return leaky if x.att is None else (leaky * x.att).sum(2)


def _softmax(x: Inputs) -> tuple[Tensor, Tensor, Tensor]:
    """The weights, and each target's shift and total."""
    src, dst = _ends(x)
    replaced = (src == dst) & (torch.arange(len(src)) < x.graph.edges()) & x.self_loops
    scores = _scores(x).masked_fill(replaced[:, None], -torch.inf)
    shift = scores.new_full((len(x.target), scores.shape[1]), -torch.inf).scatter_reduce(
        0, dst[:, None].expand_as(scores), scores.detach(), "amax"
    )
    terms = (scores - shift[dst]).exp()
    total = _sums(x, terms) + shift.isinf()
    return terms / total[dst], shift, total


def _weighted(x: Inputs, weights: Tensor) -> list[Tensor]:
    """The three results that have a gradient."""
    dropped = (weights if x.dropout is None else weights * x.dropout)[:, :, None]
    nothing = torch.empty(0)
    return [
        _sums(x, dropped * x.messages[_ends(x)[0]]),
        _sums(x, dropped * x.edge_attr[:, None]).transpose(0, 1)
        if x.edge_attr is not None
        else nothing,
        weights if x.return_weights else nothing,
    ]


def _results(x: Inputs) -> list[Tensor]:
    weights, shift, total = _softmax(x)
    return [*_weighted(x, weights), shift, total]


def _expected(values: list[Tensor], sizes: list[Tensor]) -> list[Expected]:
    return [Expected(t.detach(), size.detach()) for t, size in zip(values, sizes, strict=True)]


def _forward(*args: Any) -> list[Expected]:
    """A sum's size is that of its terms, so the small weights of a hub must be right too."""
    x = _with_leaves(Inputs(*args), Tensor.double)
    weights, shift, total = _softmax(x)
    sizes = [*_weighted(_magnitudes(x), weights), shift.abs().nan_to_num(posinf=0) + 1, total]
    return _expected([*_weighted(x, weights), shift, total], sizes)


def _backpropagate(results: list[Tensor], grads: list[Tensor | None]) -> None:
    pairs = zip(results, grads, strict=True)
    torch.stack([(t * grad).sum() for t, grad in pairs if grad is not None]).sum().backward()


def _grads_of(x: Inputs) -> list[Tensor]:
    floats = (getattr(x, name) for name in DIFFERENTIABLE)
    return [torch.empty(0) if t is None else t.grad for t in floats]


@torch.enable_grad()
def _gradients(*args: Any) -> list[Expected]:
    inputs = len(Inputs._fields)
    x, upstream = _with_leaves(Inputs(*args[:inputs]), Tensor.double), Upstream(*args[inputs:])
    grads = [upstream.grad_out, upstream.grad_sums, upstream.grad_weights]
    weights = _softmax(x)[0]
    _backpropagate(_weighted(x, weights), grads)

    # The sizes come from the same pass with every term made positive.
    positive, weights = _magnitudes(x), weights.detach().requires_grad_()
    _backpropagate(_weighted(positive, weights), [g if g is None else g.abs() for g in grads])
    shares = weights.detach() * weights.grad  # type: ignore[operator]
    _scores(positive).backward(shares + weights.detach() * _sums(x, shares)[_ends(x)[1]])
    return _expected(_grads_of(x), _grads_of(positive))


def _samples(dice: Dice) -> Samples:
    edges, sources, targets = dice.size(3_000), dice.size(250), dice.size(300)
    index = torch.stack([dice.skewed(edges, sources), dice.skewed(edges, targets)])
    index[1, : edges * 3 // 4] = 1  # A hub.
    graph = (
        index,
        *slots_of(index, sources, targets, False),
        *slots_of(index, sources, targets, True),
    )
    rows, features = edges + sources, dice.values

    def values(*shape: int) -> Tensor:
        return dice.values(*shape).float()

    def keep(heads: int) -> Tensor:
        return 2.0 * (dice.uniform(rows, heads) < 0.5)

    ends: tuple[Any, ...] = values(targets, 3), values(sources, 3), features(sources, 3, 5)
    per_edge: tuple[Any, ...] = None, values(rows, 3), None, None, None, keep(3)
    yield "GAT, 3 x 5, loops", (*ends, *per_edge, *graph, 0.2, True, False, True)
    ends = features(targets, 8, 16), features(sources, 8, 16), None
    per_edge = values(8, 16) / 4, None, features(edges, 8, 16), None, None, None
    yield "GATv2, 8 x 16", (*ends, *per_edge, *graph, 0.2, False, False, False)
    ends = features(targets, 2, 40), features(sources, 2, 40), features(sources, 2, 8)
    per_edge = None, None, None, values(rows, 12), values(2, targets, 12) / 4, keep(2)
    yield "dot, 2 x 40, edge features", (*ends, *per_edge, *graph, 0.15, True, True, True)


def _backward_samples(dice: Dice) -> Samples:
    for case, args in _samples(dice):
        out, sums, weights, shift, total = (
            t.float().contiguous() for t in _results(Inputs(*args).widened())
        )
        grads = (dice.values(*t.shape).float() if t.numel() else None for t in (out, sums, weights))
        yield case, (*args, out, weights, shift, total, *grads, True)


RECORDS = [
    Record("_attention", _samples, _forward),
    Record("_attention_backward", _backward_samples, _gradients),
]
