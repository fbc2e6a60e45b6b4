// The edge operators on an NPU.
#include "csrc/ops/edges.h"

#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "aclrtlaunch_ragged_edge_aggregate.h"
#include "aclrtlaunch_ragged_edge_dot.h"
#include "csrc/npu/grouping.h"
#include "kernels/edges/tiling.h"

namespace ascend_ragged::npu {
namespace {

// Two operands in their promoted type, and the edges, all dense.
struct Operands {
  Operands(const Edges& edges, Argument first, Argument second)
      : type(float_type_of(edges.op, first)) {
    if (float_type_of(edges.op, second) != type) type = FloatType::kFloat32;
    if (checks_values()) check_edge_ids(edges);
    const auto promoted =
        c10::promoteTypes(first.tensor.scalar_type(), second.tensor.scalar_type());
    a = row_major(first.tensor.to(promoted));
    b = row_major(second.tensor.to(promoted));
    src = row_major(edges.src_index);
    dst = row_major(edges.dst_index);
  }

  FloatType type;
  at::Tensor a, b, src, dst;
};

at::Tensor edge_aggregate(const at::Tensor& weight, const at::Tensor& value,
                          const at::Tensor& src_index, const at::Tensor& dst_index,
                          int64_t num_nodes) {
  const Edges edges = guard_edge_aggregate(weight, value, src_index, dst_index, num_nodes);
  const char* op = edges.op;
  const int64_t count = weight.size(0), heads = value.size(1), depth = value.size(2);
  TORCH_CHECK_VALUE(num_nodes <= edges::kMaxNodes, op, ": num_nodes is ", num_nodes,
                    ", expected at most 2^30 on an NPU");
  // The copy instructions hold a row's stride in 32 bits.
  TORCH_CHECK_VALUE(heads * depth < (1 << 30), op, ": value has shape ", value.sizes(),
                    ", expected rows of under 2^30 elements on an NPU");
  const c10::Device device = value.device();
  const c10::DeviceGuard on_device(device);
  const Operands in(edges, {"weight", weight}, {"value", value});
  at::Tensor out = empty_like(in.b, {num_nodes, heads, depth}).zero_();
  if (out.numel() == 0 || count == 0) return out;

  const Chip chip = chip_of(device);
  const edges::Tiling tiling = edges::plan_aggregate(chip, count, heads, depth, in.type);
  const Grouping groups = group_by_index(op, chip, {"dst_index", in.dst}, edges.targets);
  const Workspace memory(device, {tiling.partial_bytes, 2 * tiling.strips * 4});
  for (const bool second_launch : {false, true}) {
    launch(op, device, second_launch ? tiling.seam_cores : tiling.cores,
           aclrtlaunch_ragged_edge_aggregate, address(in.a), address(in.b), address(in.src),
           address(in.dst), groups.findings, groups.records, address(out), memory[0], memory[1],
           count, value.size(0), heads, depth, tiling.strip_edges, in.src.element_size(),
           in.dst.element_size(), tiling.chunk_heads, tiling.chunk_depth, tiling.tile_edges,
           tiling.cache_bytes, in.type, groups.survey_cores, second_launch);
  }
  return out;
}

at::Tensor edge_dot(const at::Tensor& query, const at::Tensor& key, const at::Tensor& src_index,
                    const at::Tensor& dst_index) {
  const Edges edges = guard_edge_dot(query, key, src_index, dst_index);
  const int64_t count = src_index.size(0), heads = key.size(1), depth = key.size(2);
  const c10::Device device = key.device();
  const c10::DeviceGuard on_device(device);
  const Operands in(edges, {"query", query}, {"key", key});
  at::Tensor out = empty_like(in.b, {count, heads});
  if (out.numel() == 0) return out;
  if (depth == 0) {  // The sums are 0, but a bad id must still show.
    const auto zeros = [&](int64_t nodes) { return empty_like(in.b, {nodes, heads, 1}).zero_(); };
    return edge_dot(zeros(query.size(0)), zeros(key.size(0)), in.src, in.dst);
  }

  const edges::Tiling tiling = edges::plan_dot(chip_of(device), count, heads, depth, in.type);
  launch(edges.op, device, tiling.cores, aclrtlaunch_ragged_edge_dot, address(in.a), address(in.b),
         address(in.src), address(in.dst), address(out), count, query.size(0), key.size(0), heads,
         depth, tiling.strip_edges, in.src.element_size(), in.dst.element_size(),
         tiling.chunk_heads, tiling.chunk_depth, tiling.tile_edges, tiling.cache_bytes, in.type);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, library) {
  library.impl("edge_aggregate", edge_aggregate);
  library.impl("edge_dot", edge_dot);
}

}  // namespace ascend_ragged::npu
