#include "csrc/ops/graph.h"

namespace ascend_ragged {
namespace {

void check_rows(const char* op, Argument rows) {
  check_float(op, rows);
  TORCH_CHECK_VALUE(rows.tensor.dim() > 0, op, ": ", rows.name,
                    " has shape [], expected at least one dimension");
}

void check_index(const char* op, const at::Tensor& index, Argument rows, NodeCount nodes) {
  const int64_t edges = rows.tensor.size(0);
  check_integer(op, {"index", index});
  TORCH_CHECK_VALUE(index.dim() == 1 && index.size(0) == edges, op, ": index has shape ",
                    index.sizes(), ", expected [", edges, "], an id for each row");
  check_same_device(op, {"index", index}, rows);
  check_node_count(op, nodes, edges);
}

}  // namespace

void check_node_count(const char* op, NodeCount nodes, int64_t edges) {
  if (!nodes.value) return;
  TORCH_CHECK_VALUE(*nodes.value >= 0, op, ": ", nodes.name, " is ", *nodes.value,
                    ", expected 0 or more");
  TORCH_CHECK_VALUE(*nodes.value > 0 || edges == 0, op, ": ", nodes.name,
                    " is 0, expected 1 or more for ", edges, " edges");
}

void guard_graph_softmax(const at::Tensor& src, const at::Tensor& index,
                         std::optional<int64_t> num_nodes) {
  const char* op = "graph_softmax";
  check_rows(op, {"src", src});
  check_index(op, index, {"src", src}, {"num_nodes", num_nodes});
}

void guard_graph_softmax_grad(const at::Tensor& index, const at::Tensor& softmax_out,
                              const at::Tensor& grad_output, std::optional<int64_t> node_num) {
  const char* op = "graph_softmax_grad";
  check_rows(op, {"softmax_out", softmax_out});
  check_alike(op, {"grad_output", grad_output}, {"softmax_out", softmax_out});
  check_index(op, index, {"softmax_out", softmax_out}, {"node_num", node_num});
}

void guard_segment_softmax(const at::Tensor& src, const at::Tensor& ptr) {
  const char* op = "segment_softmax";
  check_rows(op, {"src", src});
  check_boundary_shape(op, {"ptr", ptr}, {"src", src});
}

void guard_segment_softmax_grad(const at::Tensor& ptr, const at::Tensor& softmax_out,
                                const at::Tensor& grad_output) {
  const char* op = "segment_softmax_grad";
  check_rows(op, {"softmax_out", softmax_out});
  check_alike(op, {"grad_output", grad_output}, {"softmax_out", softmax_out});
  check_boundary_shape(op, {"ptr", ptr}, {"softmax_out", softmax_out});
}

void check_ids(const char* op, Argument index, NodeCount nodes) {
  const int64_t edges = index.tensor.numel();
  const int64_t largest = nodes.largest_id();
  with_integers(index.tensor, [&](const auto* ids) {
    for (int64_t edge = 0; edge < edges; ++edge) {
      TORCH_CHECK_INDEX(ids[edge] >= 0 && ids[edge] <= largest, op, ": ", index.name, "[", edge,
                        "] is ", ids[edge], ", expected ",
                        nodes.value
                            ? c10::str("a value in [0, ", nodes.name, " = ", *nodes.value, ")")
                            : std::string("0 or more"));
    }
  });
}

void check_boundaries(const char* op, const at::Tensor& ptr, int64_t rows) {
  check_boundary_order(op, {"ptr", ptr});
  const int64_t last = ptr.numel() - 1;
  with_integers(ptr, [&](const auto* bounds) {
    TORCH_CHECK_VALUE(bounds[last] == rows, op, ": ptr[", last, "] is ", bounds[last],
                      ", expected ", rows, ", the row count");
  });
}

}  // namespace ascend_ragged
