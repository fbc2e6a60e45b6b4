// The CPU kernels of the graph softmax operators: checks, then the choice of a route.
#include <torch/library.h>

#include "csrc/cpu/graph/job.h"
#include "csrc/cpu/integers.h"
#include "csrc/cpu/memory.h"
#include "csrc/cpu/tensors.h"
#include "csrc/ops/graph.h"

namespace ascend_ragged::cpu {
namespace {

// Allocates the result and has `route` fill it. Without a gradient this is the softmax.
template <typename Route>
at::Tensor run_job(const at::Tensor& values, const at::Tensor* gradient, Route route) {
  at::Tensor out = allocate_output(values.sizes(), values.scalar_type());
  if (out.numel() == 0) return out;
  const at::Tensor flat_values = flatten_columns(values);
  const at::Tensor flat_gradient = gradient ? flatten_columns(*gradient) : flat_values;
  const int64_t rows = flat_values.size(0), width = flat_values.size(1);

  // The promise is twice the input, 16 bytes a row and 1 MB. Copies of the inputs count.
  const auto bytes = static_cast<int64_t>(out.nbytes());
  int64_t budget = 2 * bytes + 16 * rows + 990'000;
  if (!flat_values.is_alias_of(values)) budget -= bytes;
  if (gradient && !flat_gradient.is_alias_of(*gradient)) budget -= bytes;

  const auto& kernels = gradient ? graph_kernels().gradient : graph_kernels().forward;
  const Panel whole{
      matrix_of(flat_values), matrix_of(flat_gradient), out.mutable_data_ptr(), width, width, rows};
  route(SoftmaxJob{kernels[float_type(out)], whole, out.element_size(), budget});
  return out;
}

at::Tensor run_by_index(const char* op, const at::Tensor& values, const at::Tensor* gradient,
                        const at::Tensor& index, NodeCount nodes) {
  if (index.numel() == 0) return allocate_output(values.sizes(), values.scalar_type());
  const at::Tensor dense_index = index.contiguous();
  const Integers ids = integers_of(dense_index);
  const int64_t rows = index.numel();
  const auto in_range = [&](int64_t least, int64_t greatest) {
    return least >= 0 && greatest <= nodes.largest_id();
  };
  if (values.numel() == 0) check_ids(op, {"index", dense_index}, nodes);
  return run_job(values, gradient, [&](SoftmaxJob job) {
    if (!index.is_contiguous()) job.scratch_budget -= dense_index.nbytes();
    if (in_range(integer_at(ids, 0), integer_at(ids, rows - 1)) && try_sorted_ids(job, ids)) return;
    const IntegerSummary summary = summarise(ids, rows);
    if (!in_range(summary.least, summary.greatest)) check_ids(op, {"index", dense_index}, nodes);
    run_unsorted_ids(job, ids, summary);
  });
}

at::Tensor run_by_ptr(const char* op, const at::Tensor& values, const at::Tensor* gradient,
                      const at::Tensor& ptr) {
  const at::Tensor dense_ptr = ptr.contiguous();
  const Integers bounds = integers_of(dense_ptr);
  const IntegerSummary summary = summarise(bounds, ptr.numel());
  if (!summary.sorted || summary.least != 0 || summary.greatest != values.size(0)) {
    check_boundaries(op, dense_ptr, values.size(0));
  }
  return run_job(values, gradient,
                 [&](const SoftmaxJob& job) { run_segments(job, bounds, ptr.numel() - 1); });
}

at::Tensor graph_softmax(const at::Tensor& src, const at::Tensor& index,
                         std::optional<int64_t> num_nodes) {
  guard_graph_softmax(src, index, num_nodes);
  return run_by_index("graph_softmax", src, nullptr, index, {"num_nodes", num_nodes});
}

at::Tensor graph_softmax_grad(const at::Tensor& index, const at::Tensor& softmax_out,
                              const at::Tensor& grad_output, std::optional<int64_t> node_num) {
  guard_graph_softmax_grad(index, softmax_out, grad_output, node_num);
  return run_by_index("graph_softmax_grad", softmax_out, &grad_output, index,
                      {"node_num", node_num});
}

at::Tensor segment_softmax(const at::Tensor& src, const at::Tensor& ptr) {
  guard_segment_softmax(src, ptr);
  return run_by_ptr("segment_softmax", src, nullptr, ptr);
}

at::Tensor segment_softmax_grad(const at::Tensor& ptr, const at::Tensor& softmax_out,
                                const at::Tensor& grad_output) {
  guard_segment_softmax_grad(ptr, softmax_out, grad_output);
  return run_by_ptr("segment_softmax_grad", softmax_out, &grad_output, ptr);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) {
  m.impl("graph_softmax", &graph_softmax);
  m.impl("graph_softmax_grad", &graph_softmax_grad);
  m.impl("segment_softmax", &segment_softmax);
  m.impl("segment_softmax_grad", &segment_softmax_grad);
}

}  // namespace ascend_ragged::cpu
