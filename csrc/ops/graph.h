// Guards of the graph operators.
#pragma once

#include <optional>

#include "csrc/ops/checks.h"

namespace ascend_ragged {

// The bound on an operator's ids, under the name that its schema gives it.
struct NodeCount {
  const char* name;
  std::optional<int64_t> value;

  int64_t largest_id() const { return value ? *value - 1 : INT64_MAX; }
};

void check_node_count(const char* op, NodeCount nodes, int64_t edges);

// Shapes, types and devices. These read no element.
void guard_graph_softmax(const at::Tensor& src, const at::Tensor& index,
                         std::optional<int64_t> num_nodes);
void guard_graph_softmax_grad(const at::Tensor& index, const at::Tensor& softmax_out,
                              const at::Tensor& grad_output, std::optional<int64_t> node_num);
void guard_segment_softmax(const at::Tensor& src, const at::Tensor& ptr);
void guard_segment_softmax_grad(const at::Tensor& ptr, const at::Tensor& softmax_out,
                                const at::Tensor& grad_output);

// Values, in dense CPU tensors. These raise on the first bad element.
void check_ids(const char* op, Argument index, NodeCount nodes);
void check_boundaries(const char* op, const at::Tensor& ptr, int64_t rows);

}  // namespace ascend_ragged
