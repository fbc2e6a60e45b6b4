"""The records of the operators that put rows and edges in order."""

import torch
from torch import Tensor

from .record import INDEX_TYPES, Dice, Expected, Record, Samples, exactly


def _order(index: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    sizes = torch.bincount(index, minlength=nodes)
    return index.argsort(stable=True), torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])


def ptr_of(index: Tensor) -> Tensor:
    """With an empty group at the end."""
    return _order(index, int(index.max()) + 2)[1].to(index.dtype)


def index_of(ptr: Tensor) -> Tensor:
    return torch.repeat_interleave(ptr.diff())


def slots_of(edge_index: Tensor, sources: int, targets: int, by_source: bool) -> list[Tensor]:
    src, dst = torch.cat([edge_index, torch.arange(min(sources, targets)).expand(2, -1)], 1)
    own, other = (src, dst) if by_source else (dst, src)
    order, ptr = _order(own, sources if by_source else targets)
    return [torch.stack([own[order], other[order], order]).int(), ptr.int()]


def _indices(dice: Dice) -> Samples:
    nodes = dice.size(3_000)
    index = dice.skewed(dice.size(20_000), nodes).to(dice.dtype)
    yield "unsorted", (index, nodes)
    yield "sorted, mostly empty groups", (9 * index.sort().values, 10 * nodes)


def _expected_order(index: Tensor, nodes: int) -> list[Expected]:
    return exactly(*(result.to(index.dtype) for result in _order(index, nodes)))


def _edges(dice: Dice) -> Samples:
    edges, sources, targets = dice.size(9_000), dice.size(700), dice.size(1_000)
    index = torch.stack([dice.skewed(edges, sources), dice.skewed(edges, targets)]).to(dice.dtype)
    yield "by target", (index, sources, targets, False)
    yield "by source", (index, sources, targets, True)


def target_slots(index: Tensor, nodes: int) -> list[Tensor]:
    """Of a graph whose edges all leave one node, for those of `index`."""
    return slots_of(torch.stack([torch.zeros_like(index), index]), 1, nodes, by_source=False)


RECORDS = [
    Record("group_index", _indices, _expected_order, INDEX_TYPES),
    Record("_order_edges", _edges, lambda *args: exactly(*slots_of(*args)), INDEX_TYPES),
]
