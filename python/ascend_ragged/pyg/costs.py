"""The shapes at which PyG's own route is the quicker one on a CPU.

The numbers are fitted to `benchmarks/run.py pyg --sweep`. Their unit is the time that PyG spends
on one feature of one edge. Tracers and profilers see our operators at every size.
"""

from typing import Any

import torch
from torch import Tensor

from .._core import torch_private
from ..grouping.graph import Graph

DEVICES_WITH_A_CHOICE: tuple[str, ...] = ("cpu",)


def _has_a_choice(x: Tensor) -> bool:
    return not torch_private.is_watched() and x.is_cpu and "cpu" in DEVICES_WITH_A_CHOICE


def _edges_for_pyg(edges: Any, sources: Any, targets: Any) -> float:
    """How many there are, or infinity for a call that the rules do not cover."""
    if not (isinstance(sources, Tensor) and isinstance(targets, Tensor) and _has_a_choice(sources)):
        return torch.inf
    if sources.dim() != 2 or targets.dim() != 2:
        return torch.inf
    if type(edges) is Graph:
        fits = edges.num_nodes == (sources.shape[0], targets.shape[0])
        return edges._edges.shape[1] if fits else torch.inf
    if not isinstance(edges, Tensor) or edges.layout is not torch.strided or edges.dim() != 2:
        return torch.inf
    # PyG cannot train with an index from inference mode.
    return torch.inf if edges.is_inference() and torch.is_grad_enabled() else edges.shape[1]


def pyg_attends_sooner(layer: Any, edges: Any, sources: Any, targets: Any) -> bool:
    """Our route pays for each call, for each node, and for a whole vector in each head."""
    if (count := _edges_for_pyg(edges, sources, targets)) == torch.inf:
        return False
    nodes, loops = targets.shape[0], vars(layer).get("add_self_loops")
    for_a_node = 0.9 * layer.out_channels + (20 if loops is None else 12)
    count += nodes if loops else 0
    return (
        count * layer.heads < layer._fewest_weights
        or count * layer.out_channels
        < max(nodes, sources.shape[0]) * for_a_node + 4000 / layer.heads
    )


def pyg_aggregates_sooner(edges: Any, x: Any, least_width: int, normalises: bool) -> bool:
    """For a sum or a mean. PyG's sums of the half types are neither quick nor accurate."""
    sources, targets = x if type(x) is tuple and len(x) == 2 else (x, x)
    if (count := _edges_for_pyg(edges, sources, targets)) == torch.inf or sources.itemsize < 4:
        return False
    nodes, width = sources.shape
    nodes, width = max(nodes, targets.shape[0]), max(width, least_width)
    for_an_edge, for_a_node, for_a_call = (
        (0.5, 3, 25_000) if type(edges) is Graph else (-1.5, 7, 75_000)
    )
    saved = count * (width + for_an_edge + 3 * normalises)
    return saved < nodes * (width / 2 + for_a_node) + for_a_call


def pyg_scatters_sooner(src: Tensor, dim: int, groups: int, reduce: str) -> bool:
    """For a sum or a mean: few rows, or few for each group."""
    if reduce not in ("sum", "mean") or src.element_size() < 4:
        return False
    if torch.compiler.is_compiling():  # Inductor joins PyG's gather to its scatter.
        return src.is_cpu and "cpu" in DEVICES_WITH_A_CHOICE
    if not _has_a_choice(src):
        return False
    rows = src.shape[dim]
    width = min(src.numel() // max(rows, 1), 16)
    return rows * (width + 1) < groups * (width / 2 + 6) + (60_000 if reduce == "sum" else 5_000)


def pyg_segments_sooner(src: Tensor, ptr: Tensor) -> bool:
    """Only where no derivative can follow: PyG's has no second one, and is wrong for ties."""
    return (
        _has_a_choice(src)
        and src.numel() + 64 * ptr.shape[0] < 14_000
        and src.itemsize >= 4
        and not (src.requires_grad and torch.is_grad_enabled())
        and not torch_private.in_forward_mode()
    )
