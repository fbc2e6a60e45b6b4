"""Checks of the attention operators' arguments, by the names that their callers know."""

from collections.abc import Iterable

from torch import Tensor

from .._core.checks import check_dtype, check_float, check_npu_float, check_same_device, shape_error
from .inputs import Inputs, Upstream

# A tensor's name, the tensor, and its shape in letters. One letter is one size in all of them.
Shaped = tuple[str, Tensor | None, str]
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


def _node_tensors(x: Inputs) -> list[Shaped]:
    if x.op == "gatv2_attention":
        return [("target", x.target, "N H D"), ("source", x.source, "M H D"), ("att", x.att, "H D")]
    value = ("value", x.value, "M H Dv")
    if x.op == "gat_attention":
        return [("target_score", x.target, "N H"), ("source_score", x.source, "M H"), value]
    return [("query", x.target, "N H D"), ("key", x.source, "M H D"), value]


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
    row_type, wide_type, first = x.messages.dtype, x.wide_type, _node_tensors(x)[0][0]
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
    _check_tensors(x, op, _node_tensors(x), sizes)
    (graph := x.graph).check(op, x.target)
    rows = "E+L" if x.self_loops else "E"
    sizes[rows], sizes["Dv"] = graph.edge_rows, x.messages.shape[2]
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


def check_ids(x: Inputs, *_: object) -> None:
    x.graph.check_ids(x.op)


def check_on_npu(x: Inputs, *_: object) -> None:
    check_npu_float(x.op, "a float argument", x.target)
