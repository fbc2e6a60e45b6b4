"""The shapes at which PyG's own route is the quicker one on a CPU. benchmarks/cpu/pyg.py finds them."""

from typing import Any

from torch import Tensor

DEVICES_WITH_A_CHOICE = ("cpu",)


def pyg_attends_sooner(layer: Any, edge_index: Any, sources: Tensor, targets: Tensor) -> bool:
    return False


def pyg_aggregates_sooner(edge_index: Any, x: Tensor, nodes: int, targets: int) -> bool:
    return False
