// The softmax over groups, its logarithm and their gradients, on an NPU.
#include "aclrtlaunch_ragged_group_softmax.h"
#include "csrc/guards/grouping.h"
#include "csrc/npu/grouping/grouping.h"
#include "kernels/group_softmax/tiling.h"

namespace ascend_ragged::group_softmax {
namespace {

using Nodes = std::optional<int64_t>;

// The softmax of `values`, or its gradient. `group` fills in how the rows fall into groups.
template <typename Group>
Tensor run(const char* op, bool log, const Tensor& values, const Tensor* gradient, Group group) {
  npu::Call call(op, values);
  Launch args{.log = log, .type = npu::float_type(values.scalar_type())};
  const Tensor out = call.empty(values.sizes(), values.scalar_type());
  if (out.numel() == 0) return out;
  args.rows = out.size(0);
  args.columns = out.numel() / args.rows;
  REQUIRE(args.columns * out.element_size() <= UINT32_MAX);  // A copy holds its stride in 32 bits.
  group(call, args);
  args.values = call.dense(values);
  args.gradient = gradient ? call.dense(*gradient) : nullptr;
  args.out = npu::address(out);
  const Plan sizes = plan(call.chip(), args);
  args.spill = call.workspace(sizes.spill_bytes);
  args.partials = call.workspace(sizes.partial_bytes);
  args.seams = call.workspace(sizes.seam_bytes);
  grouping::walk(call, aclrtlaunch_ragged_group_softmax, sizes.cores, sizes.seam_cores, args);
  return out;
}

Tensor by_index(bool log, const Tensor& values, const Tensor* gradient, const Tensor& index,
                Nodes nodes, const Tensor* grouping = nullptr) {
  const int64_t rows = guards::rows(values, gradient);
  guards::index(index, values, rows, nodes);
  return run("graph_softmax", log, values, gradient, [&](npu::Call& call, Launch& args) {
    args.grouping = grouping ? grouping::checked_sorting(call, *grouping, index)
                             : call.dense(grouping::group_by_index(call, index, nodes));
  });
}

Tensor by_ptr(bool log, const Tensor& values, const Tensor* gradient, const Tensor& ptr) {
  const int64_t rows = guards::rows(values, gradient);
  guards::boundaries(ptr, values);
  return run("segment_softmax", log, values, gradient, [&](npu::Call& call, Launch& args) {
    args.ptr = call.dense(ptr);
    args.ptr_count = ptr.numel();
    args.ptr_bytes = ptr.element_size();
    args.grouping = grouping::survey(call, ptr, 0, rows, rows);
  });
}

template <bool log>
void implement(torch::Library& m, const std::array<const char*, 6>& names) {
  using T = const Tensor&;
  m.impl(names[0],
         [](T src, T index, Nodes nodes) { return by_index(log, src, nullptr, index, nodes); });
  m.impl(names[1],
         [](T index, T y, T g, Nodes nodes) { return by_index(log, y, &g, index, nodes); });
  m.impl(names[2], [](T src, T index, Nodes nodes, T grouping) {
    return by_index(log, src, nullptr, index, nodes, &grouping);
  });
  m.impl(names[3], [](T index, T y, T g, Nodes nodes, T grouping) {
    return by_index(log, y, &g, index, nodes, &grouping);
  });
  m.impl(names[4], [](T src, T ptr) { return by_ptr(log, src, nullptr, ptr); });
  m.impl(names[5], [](T ptr, T y, T g) { return by_ptr(log, y, &g, ptr); });
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  implement<false>(m, {"graph_softmax", "graph_softmax_grad", "_grouped_softmax",
                       "_grouped_softmax_grad", "segment_softmax", "segment_softmax_grad"});
  implement<true>(
      m, {"graph_log_softmax", "_graph_log_softmax_grad", "_grouped_log_softmax",
          "_grouped_log_softmax_grad", "segment_log_softmax", "_segment_log_softmax_grad"});
}

}  // namespace ascend_ragged::group_softmax
