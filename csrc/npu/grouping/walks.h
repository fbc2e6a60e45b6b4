// Queues walks over slots. kernels/grouping/walk_launch.h explains their arguments.
#pragma once

#include "csrc/guards/grouping.h"
#include "csrc/npu/grouping/grouping.h"
#include "kernels/grouping/tiling.h"

namespace ascend_ragged::grouping {

// Any of them may be undefined. They have the launch's type, and rows of under 2^30 elements.
struct WalkTensors {
  Tensor far, shares, own, terms, weights, edge_out, out;
};

inline int64_t width_of(const Tensor& rows) {
  return c10::multiply_integers(rows.sizes().slice(1));
}

template <typename Launch>
Launch over_slots(npu::Call& call, const Grouping& order, Launch args = {}) {
  auto* const rows = static_cast<int32_t*>(call.dense(order.slots));
  args.slots = order.slots.size(1);
  args.ids = args.target_ids = rows;
  args.far_ids = rows + args.slots;
  args.numbers = rows + 2 * args.slots;
  args.id_bytes = args.far_id_bytes = 4;
  args.edges = order.edges;
  args.groups = order.groups();
  args.self_loops = order.self_loops;
  return args;
}

template <typename Buffers, typename Launcher, typename Launch>
void walk_slots(npu::Call& call, Launcher launcher, Launch args, const WalkTensors& tables) {
  const auto take = [&](const Tensor& table, void*& address, int32_t& width) {
    if (!table.defined()) return;
    address = call.dense(table);
    width = width_of(table);
  };
  take(tables.far, args.far, args.far_width);
  take(tables.shares, args.shares, args.shares_width);
  take(tables.own, args.own, args.own_width);
  take(tables.terms, args.terms, args.terms_width);
  take(tables.weights, args.weights, args.weights_width);
  take(tables.edge_out, args.edge_out, args.edge_out_width);
  take(tables.out, args.out, args.out_width);
  args.far_rows = tables.far.defined() ? tables.far.size(0) : 0;
  if (!tables.far.defined() && !args.self_loops) args.far_ids = nullptr;
  if (args.slots == 0 && !args.of_ptr) return;
  const Chip chip = call.chip();
  const int64_t strips = plan_walk<Buffers>(chip, args), items = strips * Features(args).chunks();
  REQUIRE(Buffers(args).fits_instructions() && args.cache_bytes >= 0);
  args.partials = call.workspace(items * 2 * Tables(args).columns(0).pitch * 4);
  args.seams = call.workspace(strips * kBlockBytes);
  constexpr int64_t kSeamNs = 500;
  const int64_t seam_cores = strips > 1 && args.out_width > 0 ? cores_for(chip, items, kSeamNs) : 0;
  walk(call, launcher, at_most(items, chip.vector_cores), seam_cores, args);
}

// The edges in the order of `ids`, whose `sorting` is queued unless it is given.
FoldLaunch over_index(npu::Call& call, const Tensor& ids, int64_t groups, void* sorting = nullptr);

// Also gives each row's group, as int32. All are -1 if the boundaries are bad.
std::pair<FoldLaunch, Tensor> over_boundaries(npu::Call& call, const Tensor& ptr, int64_t rows);

// Runs the gather-and-fold, and returns `out` or `edge_out`, whichever is given. It fills the
// empty groups' rows.
Tensor fold(npu::Call& call, FoldLaunch args, Term term, const WalkTensors& tables);

// `grad` in float32, divided by each group's sum of terms.
Tensor shares_of(npu::Call& call, const Tensor& grad, FoldLaunch args, Term term,
                 WalkTensors tables);

}  // namespace ascend_ragged::grouping
