import torch

from ..verdicts import (
    Answer,
    Operator,
    UndefinedError,
    afford,
    equals,
    need,
    need_integers,
    spoiled,
)


def _order(index, nodes):
    return index.argsort(stable=True), torch.searchsorted(
        index.sort().values, torch.arange(nodes + 1)
    )


def _draw_index(dice):
    nodes = dice.size(least=1)
    return [dice.ids(dice.size(4099), nodes), nodes]


def _judge_index(index, nodes):
    need_integers(index)
    need(index.dim() == 1 and nodes >= min(len(index), 1))
    afford(index.shape, [nodes + 1])
    results = [t.to(index.dtype) for t in _order(index.long().contiguous(), nodes)]
    return (spoiled if ((index < 0) | (index.long() >= nodes)).any() else equals)(*results)


def row_slots(index, nodes):
    """The Grouping of a graph with one source, and these targets."""
    return edge_slots(torch.stack([torch.zeros_like(index), index]), 1, nodes, by_source=False)


def edge_slots(edge_index, sources, targets, by_source):
    loops = torch.arange(min(sources, targets)).expand(2, -1)
    ends = torch.cat([edge_index.long(), loops], 1)
    own, far = ends if by_source else ends.flip(0)
    order, ptr = _order(own, sources if by_source else targets)
    return [torch.stack([own[order], far[order], order]).int(), ptr.int()]


def _draw_edges(dice):
    edges, sources, targets = dice.size(), dice.size(70, least=1), dice.size(70, least=1)
    ends = torch.stack([dice.ids(edges, count).long() for count in (sources, targets)])
    return [dice.integers(ends), sources, targets, dice.chance(0.5)]


def _need_edges(edge_index, sources, targets):
    need_integers(edge_index)
    need(edge_index.dim() == 2 and len(edge_index) == 2)
    edges = edge_index.shape[1]
    need(min(sources, targets) >= min(edges, 1) and edges + max(sources, targets) < 2**31)


def _has_bad_end(edge_index, sources, targets):
    return bool(((edge_index < 0) | (edge_index >= torch.tensor([[sources], [targets]]))).any())


def _judge_edges(edge_index, sources, targets, by_source):
    _need_edges(edge_index, sources, targets)
    afford(edge_index.shape, [sources + 1], [targets + 1])
    if _has_bad_end(edge_index, sources, targets):
        return Answer(lambda slots, ptr: None, bad_values=True)  # test_graph.py has what follows.
    return equals(*edge_slots(edge_index, sources, targets, by_source))


def graph_tensors(edge_index, sources, targets):
    sides = (edge_slots(edge_index, sources, targets, by_source) for by_source in (False, True))
    return [edge_index, *(tensor for side in sides for tensor in side)]


def draw_graph(dice):
    """A Graph's five tensors, its sources and its targets."""
    edge_index, *counts, _ = _draw_edges(dice)
    return graph_tensors(edge_index, *counts), *counts


def need_graph(graph, sources, targets):
    """Of the shapes and types alone."""
    _need_edges(graph[0], sources, targets)
    slots = (3, graph[0].shape[1] + min(sources, targets))
    for tensor, shape in zip(
        graph[1:], (slots, (targets + 1,), slots, (sources + 1,)), strict=True
    ):
        need((tensor.dtype, tensor.shape) == (torch.int32, shape))


def trust(given, genuine):
    if not all(map(torch.equal, given, genuine)):
        raise UndefinedError


def trust_graph(graph, sources, targets):
    afford(*(tensor.shape for tensor in graph))
    if _has_bad_end(graph[0], sources, targets):
        raise UndefinedError
    trust(graph, graph_tensors(graph[0], sources, targets))


OPERATORS = [
    Operator("group_index", _draw_index, _judge_index),
    Operator("_order_edges", _draw_edges, _judge_edges, serves="Graph"),
]
