#include "csrc/ops/edges.h"

namespace ascend_ragged {
namespace {

void check_features(const char* op, Argument features) {
  check_float(op, features);
  TORCH_CHECK_VALUE(features.tensor.dim() == 3, op, ": ", features.name, " has shape ",
                    features.tensor.sizes(), ", expected [nodes, H, D]");
}

void check_edges(const Edges& edges, Argument sources) {
  const char* op = edges.op;
  for (const Argument index :
       {Argument{"src_index", edges.src_index}, Argument{"dst_index", edges.dst_index}}) {
    check_integer(op, index);
    TORCH_CHECK_VALUE(index.tensor.dim() == 1, op, ": ", index.name, " has shape ",
                      index.tensor.sizes(), ", expected one dimension");
    check_same_device(op, index, sources);
  }
  TORCH_CHECK_VALUE(edges.dst_index.sizes() == edges.src_index.sizes(), op,
                    ": dst_index has shape ", edges.dst_index.sizes(), ", expected ",
                    edges.src_index.sizes(), " like src_index");
  check_node_count(op, edges.sources, edges.src_index.size(0));
}

}  // namespace

Edges guard_edge_aggregate(const at::Tensor& weight, const at::Tensor& value,
                           const at::Tensor& src_index, const at::Tensor& dst_index,
                           int64_t num_nodes) {
  const char* op = "edge_aggregate";
  check_features(op, {"value", value});
  const Edges edges{
      op, src_index, dst_index, {"value.size(0)", value.size(0)}, {"num_nodes", num_nodes}};
  check_edges(edges, {"value", value});
  check_float(op, {"weight", weight});
  TORCH_CHECK_VALUE(weight.sizes().equals({src_index.size(0), value.size(1)}), op,
                    ": weight has shape ", weight.sizes(), ", expected [", src_index.size(0), ", ",
                    value.size(1), "], that is [E, H]");
  check_same_device(op, {"weight", weight}, {"value", value});
  check_node_count(op, edges.targets, src_index.size(0));
  int64_t bytes = sizeof(double);
  for (const int64_t size : {num_nodes, value.size(1), value.size(2)}) {
    TORCH_CHECK_VALUE(size == 0 || !__builtin_mul_overflow(bytes, size, &bytes), op,
                      ": num_nodes is ", num_nodes, ", expected a result that int64 can index");
  }
  return edges;
}

Edges guard_edge_dot(const at::Tensor& query, const at::Tensor& key, const at::Tensor& src_index,
                     const at::Tensor& dst_index) {
  const char* op = "edge_dot";
  check_features(op, {"query", query});
  check_features(op, {"key", key});
  TORCH_CHECK_VALUE(key.sizes().slice(1) == query.sizes().slice(1), op, ": key has shape ",
                    key.sizes(), ", expected [nodes, ", query.size(1), ", ", query.size(2),
                    "] like query");
  check_same_device(op, {"key", key}, {"query", query});
  const Edges edges{
      op, src_index, dst_index, {"key.size(0)", key.size(0)}, {"query.size(0)", query.size(0)}};
  check_edges(edges, {"key", key});
  check_node_count(op, edges.targets, src_index.size(0));
  return edges;
}

void check_edge_ids(const Edges& edges) {
  check_ids(edges.op, {"src_index", edges.src_index.cpu().contiguous()}, edges.sources);
  check_ids(edges.op, {"dst_index", edges.dst_index.cpu().contiguous()}, edges.targets);
}

}  // namespace ascend_ragged
