"""How rows fall into groups: by id, or by boundaries."""

import torch
from torch import Tensor

from .._core.registry import Operator
from .checks import check_ids, check_node_count, check_npu_edges
from .graph import Graph
from .order import group_index

__all__ = ["Graph", "group", "group_index", "grouping_words"]


def grouping_words(edges: int) -> int:
    """The size of what `group` returns, as in kernels/grouping/launch.h."""
    return 2560 + 3 * edges + edges // 32


def _check(index: Tensor, num_nodes: int | None) -> None:
    check_ids("graph_softmax", "index", index)
    check_node_count("graph_softmax", "num_nodes", num_nodes, index.shape[0])


def _blank(index: Tensor, num_nodes: int | None) -> Tensor:
    return index.new_zeros(grouping_words(index.shape[0]), dtype=torch.int32)


# The NPU kernels' own record of an index's groups, for later calls with that index. The other
# backends have no use for one.
group = Operator(
    check=_check,
    check_npu=lambda index, _: check_npu_edges("graph_softmax", "index", index),
    fake=_blank,
    portable=_blank,
    on_cpu=_blank,
).define("_group(Tensor index, SymInt? num_nodes) -> Tensor")
