// The graph softmax operators on an NPU.
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "aclrtlaunch_ragged_group_softmax.h"
#include "csrc/npu/grouping.h"
#include "kernels/graph/tiling.h"

namespace ascend_ragged::npu {
namespace {

// The softmax of `first`, or its gradient where `second` is given. `group` queues the grouping.
template <typename Group>
at::Tensor run(const char* op, Argument first, const at::Tensor* second, bool by_ptr, Group group) {
  const FloatType type = float_type_of(op, first);
  const c10::Device device = first.tensor.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor out = empty_like(first.tensor, first.tensor.sizes());
  if (out.numel() == 0) return out;

  const Chip chip = chip_of(device);
  const graph::Problem problem{out.size(0), out.numel() / out.size(0), type, by_ptr,
                               second ? 2 : 1};
  // The copy instructions hold a row's stride in 32 bits.
  TORCH_CHECK_VALUE(problem.columns * out.element_size() <= UINT32_MAX, op, ": ", first.name,
                    " has rows of ", problem.columns, " elements, expected under 4 GiB on an NPU");
  const graph::Tiling tiling = graph::plan(chip, problem);
  const at::Tensor x = row_major(first.tensor);
  const at::Tensor g = second ? row_major(*second) : x;
  const Grouping groups = group(chip);

  enum Part { kSpill, kPartials, kSeams };
  const Workspace memory(
      device, {by_ptr ? 0 : tiling.spill_bytes, tiling.partial_bytes, tiling.seam_bytes});
  for (const auto phase : {graph::Phase::kStrips, graph::Phase::kSeams}) {
    if (phase == graph::Phase::kSeams && tiling.strips == 1) break;
    launch(op, device, phase == graph::Phase::kSeams ? tiling.seam_cores : tiling.cores,
           aclrtlaunch_ragged_group_softmax, address(x), address(g), address(out), groups.findings,
           groups.boundaries, groups.records, groups.edges, memory[kSpill], memory[kPartials],
           memory[kSeams], problem.rows, problem.columns, tiling.strip_rows, groups.ptr_count,
           tiling.overrun_rows, groups.source.element_size(), problem.inputs, tiling.chunk_columns,
           tiling.ordered_tile_rows, tiling.permuted_tile_rows, type, graph::packs_rows(problem),
           groups.survey_cores, phase);
  }
  return out;
}

at::Tensor by_index(const char* op, Argument first, const at::Tensor* second,
                    const at::Tensor& index, NodeCount nodes) {
  if (checks_values()) check_ids(op, {"index", index.cpu().contiguous()}, nodes);
  return run(op, first, second, /*by_ptr=*/false,
             [&](const Chip& chip) { return group_by_index(op, chip, {"index", index}, nodes); });
}

at::Tensor by_ptr(const char* op, Argument first, const at::Tensor* second, const at::Tensor& ptr) {
  const int64_t rows = first.tensor.size(0);
  if (checks_values()) check_boundaries(op, ptr.cpu().contiguous(), rows);
  return run(op, first, second, /*by_ptr=*/true,
             [&](const Chip& chip) { return group_by_ptr(op, chip, ptr, rows); });
}

at::Tensor graph_softmax(const at::Tensor& src, const at::Tensor& index,
                         std::optional<int64_t> num_nodes) {
  guard_graph_softmax(src, index, num_nodes);
  return by_index("graph_softmax", {"src", src}, nullptr, index, {"num_nodes", num_nodes});
}

at::Tensor graph_softmax_grad(const at::Tensor& index, const at::Tensor& softmax_out,
                              const at::Tensor& grad_output, std::optional<int64_t> node_num) {
  guard_graph_softmax_grad(index, softmax_out, grad_output, node_num);
  return by_index("graph_softmax_grad", {"softmax_out", softmax_out}, &grad_output, index,
                  {"node_num", node_num});
}

at::Tensor segment_softmax(const at::Tensor& src, const at::Tensor& ptr) {
  guard_segment_softmax(src, ptr);
  return by_ptr("segment_softmax", {"src", src}, nullptr, ptr);
}

at::Tensor segment_softmax_grad(const at::Tensor& ptr, const at::Tensor& softmax_out,
                                const at::Tensor& grad_output) {
  guard_segment_softmax_grad(ptr, softmax_out, grad_output);
  return by_ptr("segment_softmax_grad", {"softmax_out", softmax_out}, &grad_output, ptr);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, library) {
  library.impl("graph_softmax", graph_softmax);
  library.impl("graph_softmax_grad", graph_softmax_grad);
  library.impl("segment_softmax", segment_softmax);
  library.impl("segment_softmax_grad", segment_softmax_grad);
}

}  // namespace ascend_ragged::npu
