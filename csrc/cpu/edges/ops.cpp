// The CPU kernels of the edge operators.
#include <c10/util/llvmMathExtras.h>
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/edges/simd/kernels.h"
#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/grouping/order.h"
#include "csrc/cpu/grouping/routes.h"
#include "csrc/cpu/grouping/walk.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/edges.h"

namespace ascend_ragged::cpu::edges {
namespace {

// Dense operands in their promoted type, and edges whose ids have been checked.
class Operands {
 public:
  Operands(const Tensor& first, const Tensor& second, const Tensor& src, const Tensor& dst,
           int64_t targets)
      : type(c10::promoteTypes(first.scalar_type(), second.scalar_type())),
        src_(src, second.size(0) - 1),
        dst_(dst, targets - 1),
        first_(dense(first)),
        second_(dense(second)) {}

  EdgeJob job(const Tensor& out) const {
    return {{first_.const_data_ptr(), first_.numel()},
            {second_.const_data_ptr(), second_.numel()},
            src_.ids,
            dst_.ids,
            out.mutable_data_ptr(),
            second_.size(1),
            second_.size(2)};
  }

  const at::ScalarType type;

 private:
  Tensor dense(const Tensor& tensor) const {
    if (tensor.is_contiguous() && tensor.scalar_type() == type) return tensor;
    return allocate_output(tensor.sizes(), type).copy_(tensor);
  }

  CheckedIds src_, dst_;
  Tensor first_, second_;
};

void aggregate_in_node_order(const EdgeJob& job, const Tensor& out, int64_t edges) {
  const GroupOrder sorted(job.dst, edges, 0, out.size(0));
  const auto sum = kernels().aggregate[float_type(out)];
  const int64_t width = job.heads * job.depth;
  const auto sum_nodes = [&](const Groups& nodes) {
    EdgeJob part = job;
    part.out = static_cast<char*>(job.out) + nodes.first * width * out.element_size();
    sum(part, nodes.bounds, sorted.order(), 0, nodes.count);
  };
  const auto sum_hub = [&](const Groups& hub) {
    const auto bounds = pieces_of(hub, width);
    const int64_t pieces = bounds.size() - 1;
    const Tensor partial = allocate_output(with_rows(out, pieces), arithmetic_type(out));
    EdgeJob part = job;
    part.out = partial.mutable_data_ptr();
    part.rounds = false;
    parallel_tasks(pieces, [&](int64_t i) { sum(part, bounds.data(), sorted.order(), i, i + 1); });
    out[hub.first].copy_(partial.sum(0));
  };
  walk_groups({sorted.boundaries(), true}, out.size(0), {width, sum_nodes, sum_hub});
}

// Each thread looks at every edge, and keeps those into its own nodes. For rows of a few numbers
// that is up to three times as fast as sorting.
void aggregate_by_scattering(const EdgeJob& job, FloatType type, int64_t edges, int64_t num_nodes) {
  const int64_t shares =
      std::clamp<int64_t>(edges / kGrainElements, 1, std::min<int64_t>(available_threads(), 8));
  const int64_t pitch = c10::llvm::PowerOf2Ceil(job.heads * job.depth);
  const Scratch<double> table(num_nodes * pitch);
  parallel_tasks(shares, [&](int64_t share) {
    const int64_t begin = share_start(num_nodes, shares, share),
                  end = share_start(num_nodes, shares, share + 1);
    kernels().scatter[type](job, begin, end, table.data() + begin * pitch);
  });
}

Tensor edge_aggregate(const Tensor& weight, const Tensor& value, const Tensor& src_index,
                      const Tensor& dst_index, int64_t num_nodes) {
  guards::edge_aggregate(weight, value, src_index, dst_index, num_nodes);
  const Operands in(weight, value, src_index, dst_index, num_nodes);
  Tensor out = allocate_output(with_rows(value, num_nodes), in.type);
  const int64_t edges = weight.size(0);
  if (out.numel() == 0 || edges == 0) return out.zero_();

  const EdgeJob job = in.job(out);
  const FloatType type = float_type(out);
  if (job.heads * job.depth <= kernels().most_scattered[type] && num_nodes <= edges &&
      !sorting_pays(edges, 2)) {
    aggregate_by_scattering(job, type, edges, num_nodes);
  } else {
    aggregate_in_node_order(job, out, edges);
  }
  return out;
}

Tensor edge_dot(const Tensor& query, const Tensor& key, const Tensor& src_index,
                const Tensor& dst_index) {
  guards::edge_dot(query, key, src_index, dst_index);
  const Operands in(query, key, src_index, dst_index, query.size(0));
  Tensor out = allocate_output({src_index.size(0), key.size(1)}, in.type);
  if (out.numel() == 0 || key.size(2) == 0) return out.zero_();

  const EdgeJob job = in.job(out);
  parallel_ranges(
      out.size(0), kGrainElements / (job.heads * job.depth) + 1,
      [&](int64_t begin, int64_t end) { kernels().dot[float_type(out)](job, begin, end); });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("edge_aggregate", &edge_aggregate);
  m.impl("edge_dot", &edge_dot);
}

}  // namespace ascend_ragged::cpu::edges
