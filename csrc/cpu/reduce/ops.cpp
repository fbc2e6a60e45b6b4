// The CPU kernels of the reductions and their gradient.
#include <torch/library.h>

#include <cmath>

#include "csrc/cpu/grouping/grouped_rows.h"
#include "csrc/guards/reduce.h"

namespace ascend_ragged::cpu::fold {
namespace {

Tensor reduce_rows(const Tensor& given, GroupedRows grouped, Reduce reduce) {
  const Tensor out = allocate_output(with_rows(given, grouped.groups()), given.scalar_type());
  if (given.numel() == 0 || out.numel() == 0)
    return out.fill_(reduce == Reduce::kLogSumExp ? -INFINITY : 0);
  const Tensor src = contiguous(given);
  if (reduce != Reduce::kLogSumExp)
    return grouped.fold(fold_of(reduce), reduce == Reduce::kMean ? Finish::kMean : Finish::kTotal,
                        {src, out});
  grouped.fold(kExponentials, Finish::kUnshiftedLog, {src, out});
  if (!grouped.left_nan()) return out;
  const Tensor maxima =
      grouped.fold(kMax, Finish::kTotal, {src, allocate_output(out.sizes(), out.scalar_type())});
  return grouped.fold(kExponentials, Finish::kShiftedLog,
                      {.src = src, .out = out, .pivots = maxima});
}

Tensor graph_reduce(const Tensor& src, const Tensor& index, int64_t nodes, std::string_view name) {
  guards::graph_reduce(src, index, nodes);
  return reduce_rows(src, {index, nodes}, guards::reduction(name));
}

// Without `ptr`, `slots` serve only an NPU.
Tensor grouped_reduce(const Tensor& src, const Tensor& index, int64_t nodes, std::string_view name,
                      const Tensor& slots, const OptionalTensor& ptr) {
  if (!ptr) return graph_reduce(src, index, nodes, name);
  guards::graph_reduce(src, index, nodes);
  return reduce_rows(src, {guards::row_grouping(slots, *ptr, index, nodes), false},
                     guards::reduction(name));
}

Tensor segment_reduce(const Tensor& src, const Tensor& ptr, std::string_view name) {
  guards::segment_reduce(src, ptr);
  return reduce_rows(src, {src.size(0), ptr}, guards::reduction(name));
}

Tensor reduce_grad(const Tensor& grad, const Tensor& groups, std::optional<int64_t> rows,
                   const OptionalTensor& src, const OptionalTensor& out, std::string_view name,
                   const OptionalTensor& slots, const OptionalTensor& ptr) {
  const Reduce reduce = guards::reduction(name);
  guards::reduce_grad(grad, groups, rows, src, out, reduce, slots, ptr);
  GroupedRows grouped = rows ? GroupedRows(*rows, groups) : GroupedRows(groups, grad.size(0));
  const Tensor result =
      allocate_output(with_rows(grad, rows.value_or(groups.numel())), grad.scalar_type());
  if (result.numel() == 0) return result;

  const Fold fold = !src ? kSum : reduce == Reduce::kLogSumExp ? kExponentials : kTies;
  Operands x = {.src = contiguous(src.value_or(grad)), .pivots = out.value_or(Tensor())};
  x.gradient = src ? contiguous(grad) : x.src;
  if (reduce != Reduce::kSum) {
    x.out = allocate_output(grad.sizes(), src ? arithmetic_type(grad) : grad.scalar_type());
    const Finish finish = src ? Finish::kFactor : Finish::kMeanFactor;
    x.gradient = ptr ? GroupedRows({*slots, *ptr, groups.numel()}, false).fold(fold, finish, x)
                     : grouped.fold(fold, finish, x);
  }
  x.out = result;
  return grouped.spread(fold, x);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("graph_reduce", &graph_reduce);
  m.impl("_grouped_reduce", &grouped_reduce);
  m.impl("segment_reduce", &segment_reduce);
  m.impl("_reduce_grad", &reduce_grad);
}

}  // namespace ascend_ragged::cpu::fold
