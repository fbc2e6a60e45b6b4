"""The edge operators and their gradients in float64, with every edge's terms written out."""

import torch

from support.accuracy import Expected


def _sums(terms, ids, count):
    zeros = terms.new_zeros((count, *terms.shape[1:]))
    return Expected(zeros.index_add(0, ids, terms), zeros.index_add(0, ids, terms.abs()))


def _wide(tensor):
    return tensor.detach().cpu().to(torch.float64)


def aggregate(weight, value, src, dst, nodes):
    return _sums(_wide(weight)[:, :, None] * _wide(value)[src], dst, nodes)


def dot(query, key, src, dst):
    terms = _wide(query)[dst] * _wide(key)[src]
    return Expected(terms.sum(2), terms.abs().sum(2))


def aggregate_grads(weight, value, src, dst, g):
    """Of weight and of value."""
    return dot(g, value, src, dst), _sums(
        _wide(weight)[:, :, None] * _wide(g)[dst], src, len(value)
    )


def dot_grads(query, key, src, dst, g):
    """Of query and of key."""
    g = _wide(g)[:, :, None]
    return _sums(g * _wide(key)[src], dst, len(query)), _sums(g * _wide(query)[dst], src, len(key))


def messages(x, weight, edge_index, targets, reduce, self_loops, grad):
    """`aggregate`, and for `grad` the gradients of x and weight, from every edge's message."""
    loops = torch.arange(min(len(x), targets) if self_loops else 0).expand(2, -1)
    src, dst = torch.cat([edge_index.long(), loops], 1)
    used = (src != dst) | (torch.arange(len(src)) >= edge_index.shape[1]) | (not self_loops)
    given = torch.ones(len(src)) if weight is None else weight
    w = given.double().view(*given.shape, *[1] * (x.dim() - given.dim()))[used]
    src, dst, x, grad = src[used], dst[used], x.double(), grad.double()

    def sums(terms, ids, count):
        return terms.new_zeros(count, *terms.shape[1:]).index_add(0, ids, terms)

    def both(terms, fold):
        return Expected(fold(terms), fold(terms.abs()))

    def by_edge(terms):
        dots = terms.sum_to_size(w.shape).reshape(len(src), *given.shape[1:])
        return torch.zeros(given.shape).double().index_put((used,), dots)

    terms = w * x[src]
    share = torch.ones_like(terms)
    if reduce in ("max", "min"):
        ids = dst.view(-1, *[1] * (x.dim() - 1)).expand_as(terms)
        best = torch.zeros_like(grad).scatter_reduce(
            0, ids, terms, f"a{reduce}", include_self=False
        )
        share = (terms == best[dst]).double()
    if reduce != "sum":
        share = share / sums(share, dst, targets)[dst]
    out = both(share * terms, lambda t: sums(t, dst, targets))
    return (
        Expected(best, best.abs()) if reduce in ("max", "min") else out,
        both(share * w * grad[dst], lambda t: sums(t, src, len(x))),
        both(share * x[src] * grad[dst], by_edge),
    )
