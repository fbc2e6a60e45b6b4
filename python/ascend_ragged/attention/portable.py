"""Attention and its gradients from the edge operators and plain PyTorch.

Both can be differentiated again. Only then does GATv2 hold every feature of every edge.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from ..edges import edge_aggregate, edge_dot
from ..grouping.groups import Groups
from ..grouping.operands import safe_ids
from ..reduce import graph_reduce
from .inputs import Gradients, Inputs, Results, Upstream

_ELEMENTS_AT_A_TIME = 1 << 20


def _heads(table: Tensor) -> tuple[Tensor, ...]:
    """An empty tensor may have any strides, and `unbind` overflows on vast ones."""
    return table.clone(memory_format=torch.contiguous_format).unbind()


class _Attention:
    def __init__(self, x: Inputs) -> None:
        self.x, self.sources, self.targets = x, x.source.shape[0], x.target.shape[0]
        src, dst, is_replaced = x.graph.ends()
        self.src, bad_src = safe_ids(src, self.sources)
        self.dst, bad_dst = safe_ids(dst, self.targets)
        self.bad_target, self.left_out = bad_dst.any(), is_replaced[:, None]
        self.by_source = Groups(self.src, self.sources, bad_src)
        self.by_target = Groups(self.dst, self.targets, bad_src | self.bad_target)
        self.features = None if x.edge_attr is None else self.cleared(x.edge_attr)
        fits = abs(x.factor) <= torch.finfo(x.wide_type).max  # Or leaky_relu would refuse it.
        self.slope = x.factor if fits else x.factor * torch.inf
        self._whole: list[tuple[Tensor, Tensor, Tensor]] = []

        scores = self._scores().masked_fill(self.left_out, -torch.inf)
        scores = self.by_target.poison_bad_rows(scores)
        lowest = torch.finfo(scores.dtype).min
        self.shift = self.by_target.maxima(scores.detach().clamp(min=lowest))
        terms = (scores - self.shift[self.dst]).exp()
        total = self.by_target.sums(terms)
        self.total = total.masked_fill(total == 0, 1)
        self.weights = self.cleared(terms / self.total[self.dst])
        self.dropped = self.after_dropout(self.weights)

    def cleared(self, per_edge: Tensor) -> Tensor:
        return per_edge.masked_fill(self.left_out, 0)

    def after_dropout(self, per_edge: Tensor) -> Tensor:
        return per_edge if self.x.dropout is None else per_edge * self.x.dropout

    def sloped(self, grads: Tensor, sums: Tensor) -> Tensor:
        """`grads` times the slope of leaky_relu at `sums`."""
        return torch.ops.aten.leaky_relu_backward(grads, sums, self.slope, False)

    def gat_sums(self) -> Tensor:
        sums = self.x.source[self.src] + self.x.target[self.dst]
        return sums if self.x.bias is None else sums + self.cleared(self.x.bias)

    def _v2_slice(self, part: slice) -> tuple[Tensor, Tensor, Tensor]:
        x = self.x
        assert x.att is not None
        sums = x.source[..., part].index_select(0, self.src)
        sums = sums + x.target[..., part].index_select(0, self.dst)
        if x.edge_term is not None:
            sums = sums + x.edge_term[..., part].masked_fill(self.left_out[:, None], 0)
        return sums, functional.leaky_relu(sums, self.slope), x.att[:, part]

    def v2_slices(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """source[s] + target[t] + edge_term[e], its leaky_relu and `att`, a few features at a time.

        Autograd would keep every slice, and give each a gradient of full size. So it gets just one.
        """
        edges, (_, heads, depth) = self.src.shape[0], self.x.source.shape
        if torch.is_grad_enabled() or not isinstance(edges, int):
            self._whole = self._whole or [self._v2_slice(slice(None))]
            return iter(self._whole)
        step = max(_ELEMENTS_AT_A_TIME // max(edges * heads, 1), 1)
        return (self._v2_slice(slice(at, at + step)) for at in range(0, max(depth, 1), step))

    def feature_dots(self, table: Tensor) -> Tensor:
        """Each edge's features times its target's row of `table [H, N, C]`."""
        assert self.features is not None
        dots = [(head[self.dst] * self.features).sum(1) for head in _heads(table)]
        return torch.stack(dots, 1) if dots else table.new_zeros((self.dst.shape[0], 0))

    def feature_sums(self, weights: Tensor) -> Tensor:
        assert self.features is not None
        sums = [self.by_target.sums(head[:, None] * self.features) for head in weights.unbind(1)]
        empty = weights.new_zeros((0, self.targets, self.features.shape[1]))
        return torch.stack(sums) if sums else empty

    def _scores(self) -> Tensor:
        x = self.x
        if x.op == "gat_attention":
            return functional.leaky_relu(self.gat_sums(), self.slope)
        if x.op == "gatv2_attention":
            parts = ((leaky * att).sum(2) for _, leaky, att in self.v2_slices())
            return sum(parts, next(parts))
        scores = x.factor * edge_dot(x.target, x.source, self.src, self.dst)
        scores = scores if x.edge_query is None else scores + self.feature_dots(x.edge_query)
        return scores if x.bias is None else scores + x.bias


def attend(x: Inputs) -> Results:
    a = _Attention(x := x.widened())
    results = (
        edge_aggregate(a.dropped, x.messages, a.src, a.dst, a.targets),
        a.feature_sums(a.dropped) if x.sums_edges else x.target.new_empty(0),
        a.weights if x.return_weights else x.target.new_empty(0),
        a.shift,
        a.total.detach(),
    )
    return Results(*(t.masked_fill(a.bad_target, torch.nan).contiguous() for t in results))


def _score_gradients(a: _Attention, of_scores: Tensor) -> Gradients:
    x = a.x
    if x.op == "gat_attention":
        of_sums = a.sloped(of_scores, a.gat_sums())
        return {
            "target": a.by_target.sums(of_sums),
            "source": a.by_source.sums(of_sums),
            "bias": of_sums,
        }
    if x.op == "graph_attention":
        return {
            "target": edge_aggregate(x.factor * of_scores, x.source, a.src, a.dst, a.targets),
            "source": edge_aggregate(x.factor * of_scores, x.target, a.dst, a.src, a.sources),
            "bias": of_scores,
        }
    parts: dict[str, list[Tensor]] = {"target": [], "source": [], "att": []}
    for sums, leaky, att in a.v2_slices():
        sloped = a.sloped(of_scores[:, :, None].expand_as(sums), sums)
        parts["target"].append(graph_reduce(sloped, a.dst, a.targets, "sum") * att)
        parts["source"].append(graph_reduce(sloped, a.src, a.sources, "sum") * att)
        parts["att"].append((of_scores[:, :, None] * leaky).sum(0))
        if x.edge_term is not None:
            parts.setdefault("edge_term", []).append(sloped * att)
    return {name: torch.cat(pieces, -1) for name, pieces in parts.items()}


def gradients(x: Inputs, upstream: Upstream) -> Gradients:
    a, grad, grad_sums = _Attention(x := x.widened()), upstream.grad_out, upstream.grad_sums
    of_weights = edge_dot(grad, x.messages, a.src, a.dst)
    if grad_sums is not None:
        of_weights = of_weights + a.feature_dots(grad_sums)
    of_weights = a.after_dropout(of_weights)
    if upstream.grad_weights is not None:
        of_weights = of_weights + upstream.grad_weights
    of_weights = a.cleared(of_weights)
    of_scores = a.cleared(a.weights * (of_weights - a.by_target.spread_sum(a.weights * of_weights)))

    found = _score_gradients(a, of_scores)
    of_messages = edge_aggregate(a.dropped, grad, a.dst, a.src, a.sources)
    name = "source" if x.value is None else "value"
    found[name] = found[name] + of_messages if name in found else of_messages
    if x.edge_query is not None:
        found["edge_query"] = a.feature_sums(of_scores)
    if x.edge_attr is not None and upstream.wants_edge_attr:
        found["edge_attr"] = torch.zeros_like(x.edge_attr)
        for weights, table in ((of_scores, x.edge_query), (a.dropped, grad_sums)):
            for head, rows in enumerate(() if table is None else _heads(table)):
                found["edge_attr"] = found["edge_attr"] + weights[:, head, None] * rows[a.dst]
    return found
