// Queues the kernels that find out, on the device, how rows fall into groups.
#pragma once

#include "csrc/npu/runtime/launch.h"
#include "kernels/grouping/launch.h"

namespace ascend_ragged::grouping {

// A grouping, laid out as Layout says. The index must have passed its guard.
Tensor group_by_index(npu::Call& call, const Tensor& index, std::optional<int64_t> nodes);

// The address of such a grouping that the caller kept.
void* checked_sorting(npu::Call& call, const Tensor& sorting, const Tensor& index);

// Findings alone: whether some values never fall, from a first of at most `first_at_most` to a last
// in [last_at_least, last_at_most].
void* survey(npu::Call& call, const Tensor& values, int64_t first_at_most, int64_t last_at_least,
             int64_t last_at_most);

// Queues both launches of a walk.
template <typename Launcher, typename Launch>
void walk(const npu::Call& call, Launcher launcher, int64_t cores, int64_t seam_cores,
          Launch args) {
  args.phase = Phase::kStrips;
  call.launch(launcher, cores, args);
  args.phase = Phase::kSeams;
  call.launch(launcher, seam_cores, args);
}

}  // namespace ascend_ragged::grouping
