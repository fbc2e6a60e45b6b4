// The CPU kernels of the edge operators.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/graph/group_order.h"
#include "csrc/cpu/graph/table_run.h"
#include "csrc/cpu/integers.h"
#include "csrc/cpu/simd/edges/kernels.h"
#include "csrc/cpu/tensors.h"
#include "csrc/cpu/threads.h"
#include "csrc/ops/edges.h"

namespace ascend_ragged::cpu {
namespace {

// Dense operands in their promoted type, and edges whose ids have been checked.
class Operands {
 public:
  Operands(const Edges& edges, const at::Tensor& first, const at::Tensor& second)
      : type(c10::promoteTypes(first.scalar_type(), second.scalar_type())),
        src_(edges.src_index.contiguous()),
        dst_(edges.dst_index.contiguous()),
        first_(dense(first)),
        second_(dense(second)) {
    if (!in_range(src_, edges.sources) || !in_range(dst_, edges.targets)) check_edge_ids(edges);
  }

  EdgeJob job(const at::Tensor& out) const {
    return {{first_.const_data_ptr(), first_.numel()},
            {second_.const_data_ptr(), second_.numel()},
            integers_of(src_),
            integers_of(dst_),
            out.mutable_data_ptr(),
            second_.size(1),
            second_.size(2)};
  }

  const at::ScalarType type;

 private:
  at::Tensor dense(const at::Tensor& tensor) const {
    if (tensor.is_contiguous() && tensor.scalar_type() == type) return tensor;
    return allocate_output(tensor.sizes(), type).copy_(tensor);
  }

  static bool in_range(const at::Tensor& ids, NodeCount nodes) {
    if (ids.numel() == 0) return true;
    const IntegerSummary summary = summarise(integers_of(ids), ids.numel());
    return summary.least >= 0 && summary.greatest <= nodes.largest_id();
  }

  at::Tensor src_, dst_, first_, second_;
};

void aggregate_in_node_order(const EdgeJob& job, FloatType type, int64_t edges, int64_t num_nodes) {
  const GroupOrder sorted(job.dst, edges, 0, num_nodes);
  const int64_t* bounds = sorted.boundaries();
  // Threads share the edges and nodes evenly, and each sums whole nodes in the edges' own order.
  const auto first_node_from = [&](int64_t work) {
    return std::partition_point(
               bounds, bounds + num_nodes,
               [&](const int64_t& bound) { return bound + (&bound - bounds) < work; }) -
           bounds;
  };
  parallel_ranges(edges + num_nodes, kGrainElements / (job.heads * job.depth) + 1,
                  [&](int64_t begin, int64_t end) {
                    edge_kernels().aggregate[type](job, bounds, sorted.order(),
                                                   first_node_from(begin), first_node_from(end));
                  });
}

// Each thread looks at every edge, and keeps those into its own nodes.
void aggregate_by_scattering(const EdgeJob& job, FloatType type, int64_t edges, int64_t num_nodes) {
  constexpr int64_t kMostShares = 16;
  const int64_t shares =
      std::clamp<int64_t>(edges / kGrainElements, 1, std::min(available_threads(), kMostShares));
  const int64_t pitch = pitch_of(job.heads * job.depth);
  const Scratch<double> table(num_nodes * pitch);
  parallel_tasks(shares, [&](int64_t share) {
    const int64_t begin = share_start(num_nodes, shares, share),
                  end = share_start(num_nodes, shares, share + 1);
    edge_kernels().scatter[type](job, begin, end, table.data() + begin * pitch);
  });
}

at::Tensor edge_aggregate(const at::Tensor& weight, const at::Tensor& value,
                          const at::Tensor& src_index, const at::Tensor& dst_index,
                          int64_t num_nodes) {
  const Operands in(guard_edge_aggregate(weight, value, src_index, dst_index, num_nodes), weight,
                    value);
  at::Tensor out = allocate_output({num_nodes, value.size(1), value.size(2)}, in.type);
  const int64_t edges = weight.size(0);
  if (out.numel() == 0 || edges == 0) return out.zero_();

  const EdgeJob job = in.job(out);
  const FloatType type = float_type(out);
  if (job.heads * job.depth <= edge_kernels().most_scattered[type] && num_nodes <= edges) {
    aggregate_by_scattering(job, type, edges, num_nodes);
  } else {
    aggregate_in_node_order(job, type, edges, num_nodes);
  }
  return out;
}

at::Tensor edge_dot(const at::Tensor& query, const at::Tensor& key, const at::Tensor& src_index,
                    const at::Tensor& dst_index) {
  const Operands in(guard_edge_dot(query, key, src_index, dst_index), query, key);
  at::Tensor out = allocate_output({src_index.size(0), key.size(1)}, in.type);
  if (out.numel() == 0 || key.size(2) == 0) return out.zero_();

  const EdgeJob job = in.job(out);
  parallel_ranges(
      out.size(0), kGrainElements / (job.heads * job.depth) + 1,
      [&](int64_t begin, int64_t end) { edge_kernels().dot[float_type(out)](job, begin, end); });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) {
  m.impl("edge_aggregate", &edge_aggregate);
  m.impl("edge_dot", &edge_dot);
}

}  // namespace ascend_ragged::cpu
