// Plans for removing and restoring padding.
#pragma once

#include "../common/planning.h"
#include "launch.h"

namespace ascend_ragged::padding {

struct Shares {
  int32_t cores;
  int64_t share;
};

inline Shares split(const Chip& chip, int64_t work, int64_t least, int64_t multiple) {
  const int64_t share = round_up(at_least(ceil_div(work, chip.vector_cores), least), multiple);
  return {static_cast<int32_t>(ceil_div(work, share)), share};
}

// Shares of the output's bytes, so that one long row also spreads over the cores. Narrow rows
// stay whole.
inline Shares plan_rows(const Chip& chip, int64_t rows, int64_t row_bytes) {
  const int64_t multiple = row_bytes <= kNarrowRowBytes ? 256 * row_bytes : 512;
  return split(chip, rows * row_bytes, at_most(256 * row_bytes, 16384), multiple);
}

// Whether every core may check the indices' order itself, sooner than a survey would.
inline bool has_few_indices(const RowsLaunch& launch) {
  const int64_t count = launch.count;
  return count <= kTile || (count <= 6 * kTile && 8 * count * launch.index_bytes <= launch.share);
}

// Shares of the ids. A row without any counts as one.
inline Shares plan_unpad(const Chip& chip, int64_t rows, int64_t width) {
  return split(chip, rows * at_least(width, 1), kTile, kRepeatWords);
}

// Every core reading every length saves a launch, as long as the lengths are few beside the ids.
inline bool tallies_first(const Shares& shares, int64_t rows, int64_t width) {
  return shares.cores > 1 && (rows > 4 * kTile || (rows > kTile && width < 2 * shares.cores));
}

// Shares of whole rows.
inline Shares plan_mask(const Chip& chip, int64_t rows, int64_t width) {
  constexpr int64_t kTileNs = 400;
  const int64_t tile_rows = width > kTile / 4 ? 1 : kTile / width;
  const int64_t cores =
      cores_for(chip, ceil_div(rows, tile_rows), kTileNs * ceil_div(width, kTile));
  return split(chip, rows, ceil_div(rows, cores), 1);
}

}  // namespace ascend_ragged::padding
