// The CPU kernels of the edge operators.
#include <ATen/ops/arange.h>
#include <c10/core/InferenceMode.h>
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

// A dense tensor in the type of the result, and the rows of it that some edges name.
struct Operand {
  // The ids lie below `count`. Unless `is_indexed`, the tensor has a row for each edge instead.
  Operand(const Tensor& tensor, const Tensor& given_ids, int64_t count, at::ScalarType type,
          bool is_indexed = true)
      : values(tensor), ids(CheckedIds(given_ids, count - 1).dense) {
    if (tensor.is_contiguous() && tensor.scalar_type() == type) return;
    // Copying all the rows would cost far more than copying the few that are named.
    if (is_indexed && ids.numel() < count / 2) {
      values = tensor.index({ids});
      ids = at::arange(ids.numel(), ids.options().dtype(at::kLong));
    }
    values = allocate_output(values.sizes(), type).copy_(values);
  }

  Tensor values, ids;
};

EdgeJob job_of(const Operand& by_target, const Operand& by_source, const Tensor& out) {
  const Tensor &first = by_target.values, &second = by_source.values;
  return {{first.const_data_ptr(), first.numel()},
          {second.const_data_ptr(), second.numel()},
          integers_of(by_source.ids),
          integers_of(by_target.ids),
          out.mutable_data_ptr(),
          second.size(1),
          second.size(2)};
}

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
    const c10::InferenceMode may_write_to_out;  // A worker does not inherit the caller's mode.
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

// Each part of the edges is summed in a table of its own. Threads that share a part each look at
// all of it, and keep the edges into their own nodes. For rows of a few numbers that is up to three
// times as fast as sorting.
void aggregate_by_scattering(const EdgeJob& job, FloatType type, int64_t edges, int64_t nodes) {
  const int64_t parts = parts_for(edges, 1, nodes);
  const int64_t threads = std::min(available_threads(), edges / kGrainElements);
  const int64_t shares = std::clamp<int64_t>(threads / parts, 1, 16);
  const int64_t table_size = nodes * c10::llvm::PowerOf2Ceil(job.heads * job.depth);
  const Scratch<double> tables(parts * table_size);
  const auto share_of = [](int64_t count, int64_t among, int64_t i) {
    return Range{share_start(count, among, i), share_start(count, among, i + 1)};
  };
  parallel_tasks(parts * shares, [&](int64_t task) {
    const int64_t part = task / shares;
    kernels().scatter[type](job, share_of(edges, parts, part),
                            share_of(nodes, shares, task % shares),
                            tables.data() + part * table_size);
  });
  parallel_ranges(nodes, kGrainElements / parts, [&](int64_t begin, int64_t end) {
    kernels().merge[type](job, {begin, end}, tables.data(), parts, table_size);
  });
}

Tensor edge_aggregate(const Tensor& weight, const Tensor& value, const Tensor& src_index,
                      const Tensor& dst_index, int64_t num_nodes) {
  guards::edge_aggregate(weight, value, src_index, dst_index, num_nodes);
  const auto promoted = c10::promoteTypes(weight.scalar_type(), value.scalar_type());
  const Operand values(value, src_index, value.size(0), promoted);
  const Operand weights(weight, dst_index, num_nodes, promoted, /*is_indexed=*/false);
  Tensor out = allocate_output(with_rows(value, num_nodes), promoted);
  const int64_t edges = weight.size(0);
  if (out.numel() == 0 || edges == 0) return out.zero_();

  const EdgeJob job = job_of(weights, values, out);
  const FloatType type = float_type(out);
  if (job.heads * job.depth <= kernels().most_scattered[type] && num_nodes <= edges) {
    aggregate_by_scattering(job, type, edges, num_nodes);
  } else {
    aggregate_in_node_order(job, out, edges);
  }
  return out;
}

Tensor edge_dot(const Tensor& query, const Tensor& key, const Tensor& src_index,
                const Tensor& dst_index) {
  guards::edge_dot(query, key, src_index, dst_index);
  const auto promoted = c10::promoteTypes(query.scalar_type(), key.scalar_type());
  const Operand keys(key, src_index, key.size(0), promoted);
  const Operand queries(query, dst_index, query.size(0), promoted);
  Tensor out = allocate_output({src_index.size(0), key.size(1)}, promoted);
  if (out.numel() == 0 || key.size(2) == 0) return out.zero_();

  const EdgeJob job = job_of(queries, keys, out);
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
