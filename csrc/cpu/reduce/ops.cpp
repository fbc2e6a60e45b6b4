// The CPU kernels of the reductions and their gradient.
#include <torch/library.h>

#include <cmath>

#include "csrc/cpu/reduce/grouped_rows.h"
#include "csrc/guards/reduce.h"

namespace ascend_ragged::cpu::reduce {
namespace {

Elements elements_of(const Tensor& dense) { return {dense.const_data_ptr(), dense.numel()}; }

Tensor reduce_rows(const Tensor& src, GroupedRows grouped, Reduce reduce) {
  const Tensor out = allocate_output(with_rows(src, grouped.groups()), src.scalar_type());
  if (src.numel() == 0) return out.fill_(reduce == Reduce::kLogSumExp ? -INFINITY : 0);
  const Tensor dense = contiguous(src);
  bool left_nan = false;
  Job job{elements_of(dense), src.numel() / src.size(0), {}, nullptr, nullptr, {}, &left_nan};
  const auto fold_into = [&](const Tensor& result, Fold fold, Finish finish) {
    job.out = result.mutable_data_ptr();
    job.finish = finish;
    grouped.fold(fold, job);
    return result;
  };
  if (reduce == Reduce::kMean) return fold_into(out, kSum, Finish::kMean);
  if (reduce != Reduce::kLogSumExp) {
    return fold_into(out,
                     reduce == Reduce::kSum   ? kSum
                     : reduce == Reduce::kMax ? kMax
                                              : kMin,
                     Finish::kTotal);
  }
  fold_into(out, kExponentials, Finish::kUnshiftedLog);
  if (!left_nan) return out;
  const Tensor maxima =
      fold_into(allocate_output(out.sizes(), out.scalar_type()), kMax, Finish::kTotal);
  job.pivots = elements_of(maxima);
  return fold_into(out, kExponentials, Finish::kShiftedLog);
}

Tensor graph_reduce(const Tensor& src, const Tensor& index, int64_t nodes, std::string_view name) {
  guards::graph_reduce(src, index, nodes);
  return reduce_rows(src, {index, nodes, src.scalar_type()}, guards::reduction(name));
}

Tensor segment_reduce(const Tensor& src, const Tensor& ptr, std::string_view name) {
  guards::segment_reduce(src, ptr);
  return reduce_rows(src, {src.size(0), ptr, src.scalar_type()}, guards::reduction(name));
}

Tensor reduce_grad(const Tensor& grad, const Tensor& groups, std::optional<int64_t> rows,
                   const OptionalTensor& src, const OptionalTensor& out, std::string_view name) {
  const Reduce reduce = guards::reduction(name);
  guards::reduce_grad(grad, groups, rows, src, out, reduce);
  const at::ScalarType type = grad.scalar_type();
  GroupedRows grouped =
      rows ? GroupedRows(*rows, groups, type) : GroupedRows(groups, grad.size(0), type);
  const Tensor result = allocate_output(with_rows(grad, grouped.rows()), type);
  if (result.numel() == 0) return result;

  Tensor factors = contiguous(grad);
  const Tensor values = src ? contiguous(*src) : factors, pivots = out ? contiguous(*out) : factors;
  const Fold fold = !src ? kSum : reduce == Reduce::kLogSumExp ? kExponentials : kTies;
  Job job{elements_of(values), grad.numel() / grad.size(0), elements_of(pivots),
          factors.const_data_ptr()};
  if (reduce != Reduce::kSum) {
    const Tensor over_totals = allocate_output(grad.sizes(), src ? arithmetic_type(grad) : type);
    job.out = over_totals.mutable_data_ptr();
    job.finish = src ? Finish::kFactor : Finish::kMeanFactor;
    grouped.fold(fold, job);
    factors = over_totals;
    job.gradient = job.out;
  }
  grouped.spread(fold, job, result.mutable_data_ptr());
  return result;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("graph_reduce", &graph_reduce);
  m.impl("segment_reduce", &segment_reduce);
  m.impl("_reduce_grad", &reduce_grad);
}

}  // namespace ascend_ragged::cpu::reduce
