"""The graph operators in plain PyTorch."""

from torch import Tensor

from .._checks import check_boundary_order, raise_on_bad_ids, raises_on_bad_values
from .._precision import widen
from .groups import Groups


def _index_groups(op: str, index: Tensor, count_name: str, count: int | None) -> Groups:
    groups = Groups.by_index(index, count)
    raise_on_bad_ids(op, "index", index, groups.bad, count_name, count)
    return groups


def _ptr_groups(op: str, ptr: Tensor, rows: int) -> Groups:
    if raises_on_bad_values(ptr):
        check_boundary_order(op, "ptr", ptr)
        if (end := int(ptr[-1])) != rows:
            raise ValueError(f"{op}: ptr[{len(ptr) - 1}] is {end}, expected {rows}, the row count")
    return Groups.by_ptr(ptr, rows)


def _softmax(src: Tensor, groups: Groups) -> Tensor:
    x = widen(src)
    weights = (x - groups.spread_max(x.detach())).exp()
    y = weights / groups.spread_sum(weights)
    return groups.poison_bad_rows(y).to(src.dtype).contiguous()


def _gradient(softmax_out: Tensor, grad_output: Tensor, groups: Groups) -> Tensor:
    y, g = widen(softmax_out), widen(grad_output)
    grad = y * (g - groups.spread_sum(y * g))
    return groups.poison_bad_rows(grad).to(softmax_out.dtype).contiguous()


def graph_softmax(src: Tensor, index: Tensor, num_nodes: int | None = None) -> Tensor:
    return _softmax(src, _index_groups("graph_softmax", index, "num_nodes", num_nodes))


def graph_softmax_grad(
    index: Tensor, softmax_out: Tensor, grad_output: Tensor, node_num: int | None = None
) -> Tensor:
    groups = _index_groups("graph_softmax_grad", index, "node_num", node_num)
    return _gradient(softmax_out, grad_output, groups)


def segment_softmax(src: Tensor, ptr: Tensor) -> Tensor:
    return _softmax(src, _ptr_groups("segment_softmax", ptr, src.shape[0]))


def segment_softmax_grad(ptr: Tensor, softmax_out: Tensor, grad_output: Tensor) -> Tensor:
    groups = _ptr_groups("segment_softmax_grad", ptr, softmax_out.shape[0])
    return _gradient(softmax_out, grad_output, groups)
