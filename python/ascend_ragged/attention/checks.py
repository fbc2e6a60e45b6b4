"""Checks of the attention operators' arguments, by the names that their callers know."""

from collections.abc import Iterable

from torch import Tensor

from .._core.checks import check_dtype, check_float, check_same_device, shape_error
from .inputs import Inputs, Upstream

# A tensor's name, the tensor, and its shape in letters. One letter is one size in all of them.
Shaped = tuple[str, Tensor | None, str]
_NODES = {
    "graph_attention": {"query": "N H D", "key": "M H D", "value": "M H Dv"},
    "gat_attention": {"target_score": "N H", "source_score": "M H", "value": "M H Dv"},
    "gatv2_attention": {"target": "N H D", "source": "M H D", "att": "H D"},
}
_ROWS = ("query", "key", "value", "target", "source", "edge_term")


def check_shapes(op: str, tensors: Iterable[Shaped], sizes: dict[str, int]) -> None:
    """Adds to `sizes` those that it meets first."""
    for name, tensor, shape in tensors:
        if tensor is None:
            continue
        letters, found = shape.split(), tensor.shape
        if len(found) != len(letters) or tuple(map(sizes.get, letters, found)) != found:
            told = (f"{a} = {sizes[a]}" if a in sizes else a for a in letters)
            raise shape_error(op, name, tensor, f"[{', '.join(told)}]")
        sizes.update(zip(letters, found, strict=True))


def node_tensors(op: str, *tensors: Tensor | None) -> list[Shaped]:
    return [(name, t, shape) for (name, shape), t in zip(_NODES[op].items(), tensors, strict=True)]


def _check_combination(x: Inputs) -> None:
    is_v2, has_features = x.att is not None, x.edge_attr is not None
    if (
        is_v2 != (x.value is None)
        or (x.bias if is_v2 else x.edge_term) is not None
        or has_features != (x.sums_edges or x.edge_query is not None)
        or (has_features and not (x.return_weights and x.op == "graph_attention"))
    ):
        raise ValueError(
            f"{x.op}: got arguments of different kinds of attention, expected one kind"
        )


def _check_tensors(x: Inputs, op: str, tensors: list[Shaped], sizes: dict[str, int]) -> None:
    row_type, wide_type, first = x.messages.dtype, x.wide_type, next(iter(_NODES[op]))
    for name, tensor, _ in tensors:
        if tensor is not None:
            check_dtype(op, name, tensor, row_type if name in _ROWS else wide_type)
            check_same_device(op, name, tensor, first, x.target)
    check_shapes(op, tensors, sizes)


def check(x: Inputs, upstream: Upstream | None = None) -> None:
    check_float("graph_attention", "query", x.target)
    _check_combination(x)
    op = x.op
    check_float(op, "value", x.messages)
    sizes = {"none": 0}
    nodes = node_tensors(op, x.target, x.source, x.value if x.att is None else x.att)
    _check_tensors(x, op, nodes, sizes)
    (graph := x.graph).check(op, x.target)
    rows = "E+L" if x.self_loops else "E"
    sizes[rows], sizes["Dv"] = graph.edge_rows(), x.messages.shape[2]
    others: list[Shaped] = [
        ("bias", x.bias, f"{rows} H"),
        ("edge_term", x.edge_term, f"{rows} H D"),
        ("edge_attr", x.edge_attr, f"{rows} C"),
        ("edge_query", x.edge_query, "H N C"),
        ("dropout", x.dropout, f"{rows} H"),
    ]
    if upstream:
        others += [
            ("out", upstream.out, "N H Dv"),
            ("weights", upstream.weights, f"{rows} H" if x.return_weights else "none"),
            ("shift", upstream.shift, "N H"),
            ("total", upstream.total, "N H"),
            ("grad_out", upstream.grad_out, "N H Dv"),
            ("grad_sums", upstream.grad_sums, "H N C"),
            ("grad_weights", upstream.grad_weights, f"{rows} H"),
        ]
        if (upstream.grad_sums is not None and not x.sums_edges) or (
            upstream.grad_weights is not None and not x.return_weights
        ):
            raise ValueError(f"{x.op}: got the gradient of a result left out, expected None")
    _check_tensors(x, op, others, sizes)
