"""The edge operators beside gathers and `index_add`."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import ascend_ragged
from harness import Contest, Race, Settings, draw, run_races
from workloads import real_edges, uniform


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


def _dot_on_pubmed(data: Path | None) -> Contest:
    (src, dst), nodes = real_edges("PubMed", data)
    return _dot(draw([nodes, 8, 16]), draw([nodes, 8, 16], seed=2), src, dst)


def _dot_with_a_sliced_key() -> Contest:
    src, dst = (uniform(1_000, nodes).index for nodes in (2_000_000, 500))
    return _dot(draw([500, 2, 8]), draw([2_000_000, 2, 16])[..., :8], src, dst)


def run(settings: Settings) -> None:
    races = [
        Race("edge_aggregate, 8 x 16", partial(_aggregate, settings.data, 8, 16), 1),
        # Rows this narrow are added to a table, without a sort.
        Race("edge_aggregate, 1 x 1", partial(_aggregate, settings.data, 1, 1), 1),
        Race("edge_dot, 8 x 16", partial(_dot_on_pubmed, settings.data), 1),
        Race("edge_dot, 1,000 edges, a sliced key of 2 M rows", _dot_with_a_sliced_key, 1),
    ]
    run_races("Edge operators: float32, on PubMed unless it says otherwise", races, settings)
