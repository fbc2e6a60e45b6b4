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
