// Plans for the reductions, and for spreading rows of groups over their members.
#pragma once

#include "../grouping/tiling.h"
#include "launch.h"

namespace ascend_ragged::reduce {

inline int32_t chunk_columns_for(int64_t columns) {
  const int64_t chunks = ceil_div(columns, kMaxChunkColumns);
  return chunks == 1 ? columns : round_up(ceil_div(columns, chunks), 16);
}

inline grouping::WalkPlan plan(const Chip& chip, ReduceLaunch& launch) {
  launch.chunk_columns = chunk_columns_for(launch.columns);
  const int32_t pitch = Shape(launch).widest_pitch();
  const auto sizes = grouping::plan_totals(
      chip, at_least(launch.rows, 1), clamp(4096 / pitch, 16, 256), Shape(launch).chunks(), pitch);
  launch.strip_rows = sizes.strip_rows;
  launch.window_rows = clamp(2048 / pitch, 16, 256);
  // A strip has several tiles, so that loading one overlaps the work on another.
  launch.tile_rows =
      largest_that(clamp(ceil_div(sizes.strip_rows, 4), 16, 1024), [&](int32_t rows) {
        launch.tile_rows = rows;
        return ub_bytes(launch) <= chip.ub_bytes;
      });
  return sizes;
}

// Returns the number of cores.
inline int64_t plan(const Chip& chip, SpreadLaunch& launch) {
  launch.chunk_columns = chunk_columns_for(launch.columns);
  const int64_t row_ns = (launch.ids ? 15 : 1) * Shape(launch).chunks() + launch.columns / 8;
  const int64_t cores = cores_for(chip, launch.rows, row_ns);
  launch.batch_rows =
      ceil_div(launch.rows, round_up(ceil_div(launch.rows, row_gather::kBatch), cores));
  const int32_t most = largest_that(row_gather::kBatch / 2, [&](int32_t rows) {
    launch.tile_rows = rows;
    return ub_bytes(launch) + row_gather::kCacheBytes <= chip.ub_bytes;
  });
  launch.tile_rows = ceil_div(launch.batch_rows, ceil_div(launch.batch_rows, most));
  launch.cache_bytes = chip.ub_bytes - ub_bytes(launch);
  return cores;
}

}  // namespace ascend_ragged::reduce
