// The edge operators on an NPU.
#include "aclrtlaunch_ragged_edge_aggregate.h"
#include "aclrtlaunch_ragged_edge_dot.h"
#include "csrc/guards/edges.h"
#include "csrc/npu/grouping/grouping.h"
#include "kernels/edges/tiling.h"

namespace ascend_ragged::edges {
namespace {

at::ScalarType promoted(const Tensor& a, const Tensor& b) {
  const at::ScalarType type = c10::promoteTypes(a.scalar_type(), b.scalar_type());
  REQUIRE(type != at::kDouble);
  return type;
}

template <typename Launch>
Launch describe(npu::Call& call, const Tensor& sources, int64_t targets, const Tensor& src,
                const Tensor& dst, const Tensor& out) {
  return {.src_index = call.dense(src),
          .dst_index = call.dense(dst),
          .out = npu::address(out),
          .edges = src.numel(),
          .sources = sources.size(0),
          .targets = targets,
          .heads = sources.size(1),
          .depth = sources.size(2),
          .src_bytes = static_cast<int32_t>(src.element_size()),
          .dst_bytes = static_cast<int32_t>(dst.element_size()),
          .type = npu::float_type(out.scalar_type())};
}

Tensor edge_aggregate(const Tensor& weight, const Tensor& value, const Tensor& src,
                      const Tensor& dst, int64_t nodes) {
  guards::edge_aggregate(weight, value, src, dst, nodes);
  // The grouping's keys must be the ids themselves, and a copy holds its stride in 32 bits.
  REQUIRE(nodes <= 1 << grouping::kKeyBits && value.size(1) * value.size(2) < 1 << 30);
  npu::Call call("edge_aggregate", value);
  const at::ScalarType type = promoted(weight, value);
  const Tensor out = call.empty(with_rows(value, nodes), type).zero_();
  if (out.numel() == 0 || src.numel() == 0) return out;

  void* const groups = call.dense(grouping::group_by_index(call, dst, nodes));
  auto args = describe<AggregateLaunch>(call, value, nodes, src, dst, out);
  const grouping::WalkPlan sizes = plan(call.chip(), args);
  args.grouping = groups;
  args.weight = call.dense(weight.to(type));
  args.value = call.dense(value.to(type));
  args.partials = call.workspace(sizes.partial_bytes);
  args.seams = call.workspace(sizes.seam_bytes);
  grouping::walk(call, aclrtlaunch_ragged_edge_aggregate, sizes.cores, sizes.seam_cores, args);
  return out;
}

Tensor edge_dot(const Tensor& query, const Tensor& key, const Tensor& src, const Tensor& dst) {
  guards::edge_dot(query, key, src, dst);
  npu::Call call("edge_dot", key);
  const at::ScalarType type = promoted(query, key);
  const Tensor out = call.empty({src.numel(), key.size(1)}, type);
  if (out.numel() == 0) return out;
  if (key.size(2) == 0) {  // The sums are 0, but a bad id must still show.
    const auto zeros = [&](int64_t nodes) {
      return call.empty({nodes, key.size(1), 1}, type).zero_();
    };
    return edge_dot(zeros(query.size(0)), zeros(key.size(0)), src, dst);
  }

  auto args = describe<DotLaunch>(call, key, query.size(0), src, dst, out);
  args.query = call.dense(query.to(type));
  args.key = call.dense(key.to(type));
  const int64_t cores = plan(call.chip(), args);
  call.launch(aclrtlaunch_ragged_edge_dot, cores, args);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("edge_aggregate", edge_aggregate);
  m.impl("edge_dot", edge_dot);
}

}  // namespace ascend_ragged::edges
