"""`aggregate` beside `embedding_bag` and PyG, and the edge operators beside plain gathers."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
from torch_geometric.utils import scatter

import ascend_ragged
from harness import Call, Contest, Race, Settings, draw, run_races, with_backward
from workloads import real_edges, uniform, uniform_edges


def _step(
    edges: tuple[Tensor, int],
    width: int,
    dtype: torch.dtype = torch.float32,
    prepared: bool = True,
    **options: Any,
) -> Call:
    graph = ascend_ragged.Graph(*edges) if prepared else edges[0]
    x, grad = (draw([edges[1], width], dtype, seed) for seed in (1, 2))
    return with_backward(partial(ascend_ragged.aggregate, graph=graph, **options), grad, x)


def _beside_bags(data: Path | None, graph: str) -> Contest:
    """One bag for each direction, over ids that were grouped beforehand, and with no autograd."""
    index, nodes = edges = real_edges(graph, data)
    bags = []
    for (far, own), seed in ((index, 1), (index.flip(0), 2)):
        order, ptr = ascend_ragged.group_index(own, nodes)
        bags.append(
            partial(embedding_bag, far[order], draw([nodes, 64], seed=seed), ptr[:-1], mode="sum")
        )
    return Contest(
        _step(edges, 64), {"two bags": lambda: (bags[0](), bags[1]())[1]}, tolerance=1e-5
    )


def _beside_the_sum(data: Path | None, graph: str, **options: Any) -> Contest:
    edges = real_edges(graph, data)
    if options.pop("weighted", False):
        options["weight"] = draw(edges[0].shape[1:])
    return Contest(_step(edges, 64, **options), {"our sum": _step(edges, 64)}, tolerance=math.inf)


def _beside_pyg(
    edges: Callable[[], tuple[Tensor, int]], width: int, prepared: bool, hub: bool = False
) -> Contest:
    index, nodes = edges()
    src, dst = index = torch.stack([index[0], index[1] * (not hub)])
    x, grad = (draw([nodes, width], seed=seed) for seed in (1, 2))
    theirs = with_backward(lambda x: scatter(x.index_select(0, src), dst, 0, nodes), grad, x)
    return Contest(_step((index, nodes), width, prepared=prepared), {"PyG": theirs}, tolerance=1e-4)


def _aggregate_races(data: Path | None) -> Iterator[Race]:
    for graph, target in (("Tolokers", 1), ("PubMed", 0.8)):
        yield Race(f"sum, {graph}", partial(_beside_bags, data, graph), target)
        beside = partial(_beside_the_sum, data, graph)
        yield Race(f"mean, {graph}", partial(beside, reduce="mean"), 0.77)
        yield Race(f"weighted sum, {graph}", partial(beside, weighted=True), 0.77)
        yield Race(f"max, {graph}", partial(beside, reduce="max"), 0.333)
        yield Race(f"bfloat16 sum, {graph}", partial(beside, dtype=torch.bfloat16), 1)
    pubmed, sparse = partial(real_edges, "PubMed", data), partial(uniform_edges, 10**6, 0.01)
    for width in (1, 3, 8, 16, 100, 1024):
        for form, prepared in (("Graph", True), ("index", False)):
            yield Race(
                f"{width} columns, PubMed, {form}",
                partial(_beside_pyg, pubmed, width, prepared),
                0.95,
            )
    yield Race("one hub, PubMed's sources", partial(_beside_pyg, pubmed, 64, True, hub=True), 0.95)
    yield Race("16 columns, 1 M nodes, 10,000 edges", partial(_beside_pyg, sparse, 16, True), 0.95)


def _aggregate(data: Path | None, heads: int, depth: int) -> Contest:
    (src, dst), nodes = real_edges("PubMed", data)
    weight, value = draw([len(src), heads]), draw([nodes, heads, depth])

    def theirs() -> Tensor:
        return torch.zeros_like(value).index_add_(
            0, dst, weight[..., None] * value.index_select(0, src)
        )

    ours = partial(ascend_ragged.edge_aggregate, weight, value, src, dst, nodes)
    return Contest(ours, {"PyTorch": theirs}, value.nbytes + weight.nbytes // 2, 1e-5)


def _dot(query: Tensor, key: Tensor, src: Tensor, dst: Tensor) -> Contest:
    return Contest(
        partial(ascend_ragged.edge_dot, query, key, src, dst),
        {"PyTorch": lambda: (query.index_select(0, dst) * key.index_select(0, src)).sum(2)},
        tolerance=1e-5,
    )


def _dot_on_pubmed(data: Path | None, *shape: int) -> Contest:
    (src, dst), nodes = real_edges("PubMed", data)
    return _dot(draw([nodes, *shape]), draw([nodes, *shape], seed=2), src, dst)


def _dot_with_a_sliced_key() -> Contest:
    src, dst = (uniform(1_000, nodes).index for nodes in (2_000_000, 500))
    return _dot(draw([500, 2, 8]), draw([2_000_000, 2, 16])[..., :8], src, dst)


def run(settings: Settings) -> None:
    title = "aggregate, with backward: 64 float32 columns and a Graph unless it says otherwise"
    run_races(title, _aggregate_races(settings.data), settings)
    races = [
        Race("edge_aggregate, 8 x 16", partial(_aggregate, settings.data, 8, 16), 1),
        # Rows this narrow are added to a table, without a sort.
        Race("edge_aggregate, 1 x 1", partial(_aggregate, settings.data, 1, 1), 1),
        Race("edge_dot, 8 x 16", partial(_dot_on_pubmed, settings.data, 8, 16), 1),
        Race("edge_dot, 1 x 1", partial(_dot_on_pubmed, settings.data, 1, 1), 1),
        Race("edge_dot, 1,000 edges, a sliced key of 2 M rows", _dot_with_a_sliced_key, 1),
    ]
    run_races("Edge operators: float32, on PubMed unless it says otherwise", races, settings)
