"""Checks of the edge operators' arguments."""

import math

from torch import Tensor

from .._core.checks import (
    check_float,
    check_npu_float,
    check_npu_limit,
    check_same_device,
    extent,
    shape_error,
)
from ..grouping.checks import check_id_values, check_ids, check_node_count, check_npu_edges


def _check_features(op: str, name: str, features: Tensor) -> None:
    check_float(op, name, features)
    if features.dim() != 3:
        raise shape_error(op, name, features, "[nodes, H, D]")


def _check_edges(op: str, src_index: Tensor, dst_index: Tensor, name: str, sources: Tensor) -> None:
    for index_name, index in (("src_index", src_index), ("dst_index", dst_index)):
        check_ids(op, index_name, index)
        check_same_device(op, index_name, index, name, sources)
    if dst_index.shape != src_index.shape:
        raise shape_error(op, "dst_index", dst_index, f"{list(src_index.shape)} like src_index")
    check_node_count(op, f"{name}.size(0)", sources.shape[0], src_index.shape[0])


def edge_aggregate(
    weight: Tensor, value: Tensor, src_index: Tensor, dst_index: Tensor, num_nodes: int
) -> None:
    op = "edge_aggregate"
    _check_features(op, "value", value)
    _check_edges(op, src_index, dst_index, "value", value)
    check_float(op, "weight", weight)
    if weight.shape != (expected := (src_index.shape[0], value.shape[1])):
        raise shape_error(op, "weight", weight, f"{list(expected)}, that is [E, H]")
    check_same_device(op, "weight", weight, "value", value)
    check_node_count(op, "num_nodes", num_nodes, src_index.shape[0])
    if extent((num_nodes, *value.shape[1:])) >= 2**60:
        raise ValueError(f"{op}: num_nodes is {num_nodes}, expected a result that int64 can index")


def edge_dot(query: Tensor, key: Tensor, src_index: Tensor, dst_index: Tensor) -> None:
    op = "edge_dot"
    _check_features(op, "query", query)
    _check_features(op, "key", key)
    if key.shape[1:] != query.shape[1:]:
        raise shape_error(op, "key", key, f"[nodes, {query.shape[1]}, {query.shape[2]}] like query")
    check_same_device(op, "key", key, "query", query)
    _check_edges(op, src_index, dst_index, "key", key)
    check_node_count(op, "query.size(0)", query.shape[0], src_index.shape[0])


def aggregate_ids(weight: Tensor, value: Tensor, src: Tensor, dst: Tensor, nodes: int) -> None:
    check_id_values("edge_aggregate", "src_index", src, "value.size(0)", value.shape[0])
    check_id_values("edge_aggregate", "dst_index", dst, "num_nodes", nodes)


def dot_ids(query: Tensor, key: Tensor, src: Tensor, dst: Tensor) -> None:
    check_id_values("edge_dot", "src_index", src, "key.size(0)", key.shape[0])
    check_id_values("edge_dot", "dst_index", dst, "query.size(0)", query.shape[0])


def aggregate_on_npu(weight: Tensor, value: Tensor, src: Tensor, dst: Tensor, nodes: int) -> None:
    op = "edge_aggregate"
    check_npu_float(op, "weight", weight)
    check_npu_edges(op, "dst_index", dst)
    check_npu_limit(op, "num_nodes", nodes, 2**30)
    check_npu_rows(op, "value", value)


def check_npu_rows(op: str, name: str, rows: Tensor) -> None:
    check_npu_float(op, name, rows)
    if math.prod(rows.shape[1:]) >= 2**30:
        raise shape_error(op, name, rows, "rows of under 2^30 elements on an NPU")


def dot_on_npu(query: Tensor, key: Tensor, *_: Tensor) -> None:
    check_npu_float("edge_dot", "query", query)
    check_npu_rows("edge_dot", "key", key)
