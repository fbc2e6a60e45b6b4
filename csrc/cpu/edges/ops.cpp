// The CPU kernels of the edge operators.
#include <ATen/ops/arange.h>
#include <torch/library.h>

#include "csrc/cpu/edges/simd/kernels.h"
#include "csrc/cpu/grouping/grouped_rows.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/edges.h"

namespace ascend_ragged::cpu::edges {
namespace {

using namespace fold;

// A dense tensor in the type of the result, and the rows of it that some edges name.
struct Operand {
  Operand(const Tensor& tensor, const Tensor& given_ids, at::ScalarType type)
      : values(tensor), ids(CheckedIds(given_ids, tensor.size(0) - 1).dense) {
    if (tensor.is_contiguous() && tensor.scalar_type() == type) return;
    // Copying all the rows would cost far more than copying the few that are named.
    if (ids.numel() < tensor.size(0) / 2) {
      values = tensor.index({ids});
      ids = at::arange(ids.numel(), ids.options().dtype(at::kLong));
    }
    values = allocate_output(values.sizes(), type).copy_(values);
  }

  Tensor values, ids;
};

Tensor edge_aggregate(const Tensor& weight, const Tensor& value, const Tensor& src_index,
                      const Tensor& dst_index, int64_t num_nodes) {
  guards::edge_aggregate(weight, value, src_index, dst_index, num_nodes);
  const auto promoted = c10::promoteTypes(weight.scalar_type(), value.scalar_type());
  const Operand values(value, src_index, promoted);
  GroupedRows grouped(dst_index, num_nodes, integers_of(values.ids));
  const Tensor out = allocate_output(with_rows(value, num_nodes), promoted);
  if (out.numel() == 0) return out;
  return grouped.fold(kSum, Finish::kTotal, {values.values, out, weight});
}

Tensor aggregate(const Aggregation& call) {
  const Tensor out =
      allocate_output(with_rows(call.rows, call.by_target.groups()), call.rows.scalar_type());
  if (out.numel() == 0) return out;
  const Finish finish = call.reduce == Reduce::kMean ? Finish::kMean : Finish::kTotal;
  return GroupedRows(call.by_target, true)
      .fold(fold_of(call.reduce), finish, {call.rows, out, call.weight});
}

// The same fold over the other grouping, of the gradient divided among each target's edges.
Tensor aggregate_grad(const Aggregation& call, const Grouping& by_source, const Tensor& x,
                      const Tensor& out) {
  const auto type = call.rows.scalar_type(), wide = arithmetic_type(call.rows);
  const Tensor result = allocate_output(with_rows(call.rows, by_source.groups()),
                                        call.reduce == Reduce::kMean ? wide : type);
  if (result.numel() == 0 || call.rows.numel() == 0) return result.zero_().to(type);
  GroupedRows sources(by_source, true);
  if (call.reduce == Reduce::kSum)
    return sources.fold(kSum, Finish::kTotal, {call.rows, result, call.weight});

  GroupedRows targets(call.by_target, true);
  const Tensor shares = allocate_output(call.rows.sizes(), wide);
  if (call.reduce == Reduce::kMean) {
    const Tensor grad = contiguous(call.rows.to(wide));
    targets.fold(kSum, Finish::kMeanFactor, {.src = grad, .out = shares, .gradient = grad});
    return sources.fold(kSum, Finish::kTotal, {shares, result, call.weight}).to(type);
  }
  targets.fold(kTies, Finish::kFactor, {x, shares, call.weight, out, call.rows});
  return sources.fold(kTiedShares, Finish::kTotal, {out, result, call.weight, x, shares});
}

Tensor edge_dot(const Tensor& query, const Tensor& key, const Tensor& src_index,
                const Tensor& dst_index) {
  guards::edge_dot(query, key, src_index, dst_index);
  const auto promoted = c10::promoteTypes(query.scalar_type(), key.scalar_type());
  const Operand keys(key, src_index, promoted);
  const Operand queries(query, dst_index, promoted);
  Tensor out = allocate_output({src_index.size(0), key.size(1)}, promoted);
  if (out.numel() == 0 || key.size(2) == 0) return out.zero_();

  const EdgeJob job = {{queries.values.const_data_ptr(), queries.values.numel()},
                       {keys.values.const_data_ptr(), keys.values.numel()},
                       integers_of(keys.ids),
                       integers_of(queries.ids),
                       out.mutable_data_ptr(),
                       key.size(1),
                       key.size(2)};
  parallel_ranges(
      out.size(0), kGrainElements / (job.heads * job.depth) + 1,
      [&](int64_t begin, int64_t end) { edges::kernels().dot[float_type(out)](job, begin, end); });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("edge_aggregate", &edge_aggregate);
  m.impl("_aggregate", aggregate_with<aggregate>);
  m.impl("_aggregate_grad", aggregate_grad_with<aggregate_grad>);
  m.impl("edge_dot", &edge_dot);
}

}  // namespace ascend_ragged::cpu::edges
