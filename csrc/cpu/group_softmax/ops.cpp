// The CPU kernels of the graph softmax operators: guards, then the choice of a route.
#include <torch/library.h>

#include "csrc/cpu/group_softmax/job.h"
#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/guards/grouping.h"

namespace ascend_ragged::cpu::group_softmax {
namespace {

// Allocates the result and has `route` fill it.
template <typename Route>
Tensor run_job(Mode mode, const Tensor& values, const Tensor* gradient, Route route) {
  Tensor out = allocate_output(values.sizes(), values.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor flat_values = flatten_columns(values);
  const Tensor flat_gradient = gradient ? flatten_columns(*gradient) : flat_values;
  const int64_t rows = flat_values.size(0), width = flat_values.size(1);

  // The promise is twice the input, 16 bytes a row and 1 MB. Copies of the inputs count.
  const auto bytes = static_cast<int64_t>(out.nbytes());
  int64_t budget = 2 * bytes + 16 * rows + 990'000;
  if (!flat_values.is_alias_of(values)) budget -= bytes;
  if (gradient && !flat_gradient.is_alias_of(*gradient)) budget -= bytes;

  const Panel whole{
      matrix_of(flat_values), matrix_of(flat_gradient), out.mutable_data_ptr(), width, width, rows};
  route(SoftmaxJob{kernels().of[mode][float_type(out)], whole, out.element_size(), budget});
  return out;
}

Tensor run_by_index(Mode mode, const Tensor& values, const Tensor* gradient, const Tensor& index,
                    std::optional<int64_t> nodes) {
  const int64_t rows = guards::rows(values, gradient);
  guards::index(index, values, rows, nodes);
  const int64_t largest = guards::largest_id(nodes);
  const Tensor dense = index.contiguous();
  if (values.numel() == 0) CheckedIds{dense, largest};
  return run_job(mode, values, gradient, [&](SoftmaxJob job) {
    if (!index.is_contiguous()) job.scratch_budget -= dense.nbytes();
    const Integers ids = integers_of(dense);
    const bool ends_in_range = integer_at(ids, 0) >= 0 && integer_at(ids, rows - 1) <= largest;
    if (ends_in_range && walk_sorted_ids(ids, rows, job.work())) return;
    run_unsorted_ids(job, ids, CheckedIds(dense, largest));
  });
}

Tensor run_by_ptr(Mode mode, const Tensor& values, const Tensor* gradient, const Tensor& ptr) {
  const int64_t rows = guards::rows(values, gradient);
  guards::boundaries(ptr, values);
  const CheckedIds bounds = checked_boundaries(ptr);
  REQUIRE(bounds.greatest == rows);
  return run_job(mode, values, gradient, [&](const SoftmaxJob& job) {
    walk_groups(bounds.ids, ptr.numel() - 1, job.work());
  });
}

template <Mode forward, Mode backward>
void implement(torch::Library& m, const std::array<const char*, 4>& names) {
  using T = const Tensor&;
  using Nodes = std::optional<int64_t>;
  m.impl(names[0], [](T src, T index, Nodes nodes) {
    return run_by_index(forward, src, nullptr, index, nodes);
  });
  m.impl(names[1], [](T index, T y, T g, Nodes nodes) {
    return run_by_index(backward, y, &g, index, nodes);
  });
  m.impl(names[2], [](T src, T ptr) { return run_by_ptr(forward, src, nullptr, ptr); });
  m.impl(names[3], [](T ptr, T y, T g) { return run_by_ptr(backward, y, &g, ptr); });
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  implement<kSoftmax, kGradient>(
      m, {"graph_softmax", "graph_softmax_grad", "segment_softmax", "segment_softmax_grad"});
  implement<kLogSoftmax, kLogGradient>(m, {"graph_log_softmax", "_graph_log_softmax_grad",
                                           "segment_log_softmax", "_segment_log_softmax_grad"});
}

}  // namespace ascend_ragged::cpu::group_softmax
