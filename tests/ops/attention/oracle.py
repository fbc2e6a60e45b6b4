"""Attention and its gradients in float64, with every edge's features written out."""

import torch

from support.accuracy import Expected


def _per_edge(kind, t, src, dst, factor, leaky):
    """Scores [E, H] and messages [E, H, Dv]."""
    bias = t.get("bias", 0)
    if kind == "gat":
        return leaky(t["source_score"][src] + t["target_score"][dst] + bias), t["value"][src]
    if kind == "gatv2":
        sums = t["source"][src] + t["target"][dst] + t.get("edge_term", 0)
        return (t["att"] * leaky(sums)).sum(2), t["source"][src]
    key, value = t["key"][src], t["value"][src]
    if "edge_to_key" in t:
        key = key + (t["edge_attr"] @ t["edge_to_key"].t()).view(key.shape)
    if "edge_to_value" in t:
        value = value + (t["edge_attr"] @ t["edge_to_value"].t()).view(value.shape)
    return factor * (t["query"][dst] * key).sum(2) + bias, value


def attention(kind, floats, edge_index, counts, factor, self_loops, keep, grads):
    """The result, the weights, and for `grads` of those two the gradient of each float, by name."""
    loops = torch.arange(min(counts) if self_loops else 0).expand(2, -1)
    src, dst = torch.cat([edge_index.long(), loops], 1)
    used = (src != dst) | (torch.arange(len(src)) >= edge_index.shape[1]) | (not self_loops)
    grad, of_weights = (g.double() for g in grads)

    def sums(per_edge):
        zeros = per_edge.new_zeros((counts[1], *per_edge.shape[1:]))
        return zeros.index_add(0, dst[used], per_edge[used])

    def gradients(loss, leaves):
        return torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)

    leaves = {name: t.detach().double().requires_grad_() for name, t in floats.items()}
    scores, messages = _per_edge(
        kind, leaves, src, dst, factor, lambda x: torch.where(x > 0, x, factor * x)
    )
    scores, ids = scores[used], dst[used]
    highest = scores.new_full((counts[1], scores.shape[1]), -torch.inf).scatter_reduce(
        0, ids[:, None].expand_as(scores), scores.detach(), "amax"
    )
    is_masked = highest == -torch.inf  # Such a head counts as having no edges.
    terms = (scores - highest.masked_fill(is_masked, 0)[ids]).exp()
    shares = terms / (torch.zeros_like(highest).index_add(0, ids, terms) + is_masked)[ids]
    weights = torch.zeros_like(of_weights).index_put((used,), shares)
    out = sums((weights * keep)[..., None] * messages)
    found = gradients((out * grad).sum() + (weights * of_weights).sum(), leaves)

    # The same sums over the terms' absolute values give the sizes that errors are relative to.
    weights, sizes = (
        weights.detach(),
        {n: t.detach().abs().requires_grad_() for n, t in leaves.items()},
    )
    scores, messages = _per_edge(
        kind, sizes, src, dst, abs(factor), lambda x: max(1, abs(factor)) * x
    )
    out_size = sums((weights * keep)[..., None] * messages)
    of_weights = keep * (grad.abs()[dst] * messages.detach()).sum(2) + of_weights.abs()
    of_scores = weights * (of_weights + sums(weights * of_weights)[dst])
    found_sizes = gradients((out_size * grad.abs()).sum() + (scores * of_scores).sum(), sizes)
    return (
        Expected(out.detach(), out_size.detach()),
        Expected(weights, weights),
        dict(zip(floats, map(Expected, found, found_sizes), strict=True)),
    )
