// Guards of the edge operators.
#pragma once

#include "csrc/ops/graph.h"

namespace ascend_ragged {

// A call's edges, with the bounds on their ids.
struct Edges {
  const char* op;
  const at::Tensor& src_index;
  const at::Tensor& dst_index;
  NodeCount sources;
  NodeCount targets;
};

// Shapes, types and devices. These read no element.
Edges guard_edge_aggregate(const at::Tensor& weight, const at::Tensor& value,
                           const at::Tensor& src_index, const at::Tensor& dst_index,
                           int64_t num_nodes);
Edges guard_edge_dot(const at::Tensor& query, const at::Tensor& key, const at::Tensor& src_index,
                     const at::Tensor& dst_index);

// Raises on the first id out of range, after copying the ids to the CPU if need be.
void check_edge_ids(const Edges& edges);

}  // namespace ascend_ragged
