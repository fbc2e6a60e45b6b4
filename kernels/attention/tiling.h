// The plan for one pass of attention.
#pragma once

#include "../grouping/tiling.h"
#include "launch.h"

namespace ascend_ragged::attention {

// Takes the largest tiles that leave room for the cache and cut a batch evenly.
inline grouping::WalkPlan plan(const Chip& chip, Launch& launch) {
  constexpr int64_t kMaxTileEdges = 128;
  const int64_t cache = launch.neighbour_pitch > 0 ? row_gather::kCacheBytes : 0;
  const int64_t fitting = largest_that(kMaxTileEdges, [&](int32_t edges) {
    launch.tile_edges = edges;
    const Buffers buffers(launch);
    return buffers.fits_instructions() && buffers.ub_bytes() + cache <= chip.ub_bytes;
  });
  launch.tile_edges = ceil_div(kSlotBatch, ceil_div(kSlotBatch, fitting));
  launch.cache_bytes = at_least(chip.ub_bytes - Buffers(launch).ub_bytes(), 0);
  const int64_t shortest = at_most(8 * launch.tile_edges, kSlotBatch);
  auto sizes = grouping::plan_totals(chip, launch.slot_count, shortest, 1, launch.out_pitch);
  launch.strip_slots = sizes.strip_rows;
  if (launch.out_pitch == 0) sizes.seam_cores = 0;
  return sizes;
}

}  // namespace ascend_ragged::attention
