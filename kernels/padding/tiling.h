// Plans for removing and restoring padding.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::padding {

constexpr int32_t kTile = 1024;  // Ids, indices or mask elements.
// Packing costs mostly by the instruction, so its tiles are as long as UB allows.
constexpr int32_t kIdTile = 2816;
constexpr int64_t kNarrowRowBytes = 16;  // Such rows can be rearranged within UB.
// Positions are int32 on the vector unit, where an int64 that is too large becomes 2^31 - 1.
constexpr int64_t kMaxPositions = 0x7FFFFFFE;

enum class UnpadPhase : int32_t { kTally, kPackFromTallies, kTallyAndPack };
enum class MaskPhase : int32_t { kCount, kSizes, kLayout };
enum class ScatterPhase : int32_t { kCheckAndWrite, kAfterSurvey, kAttempt, kRepair };
enum class MaskType : int32_t { kAbsent, kInt8, kInt16, kInt32, kInt64, kFloat16, kFloat32 };

struct Shares {
  int32_t cores;
  int64_t share;
};

inline Shares split(const Chip& chip, int64_t work, int64_t least, int64_t multiple) {
  using namespace planning;
  const int64_t share = round_up(at_least(ceil_div(work, chip.vector_cores), least), multiple);
  return {static_cast<int32_t>(ceil_div(work, share)), share};
}

// Shares of the output's bytes, so that one long row also spreads over the cores. Narrow rows
// stay whole.
inline Shares plan_rows(const Chip& chip, int64_t rows, int64_t row_bytes) {
  const int64_t multiple = row_bytes <= kNarrowRowBytes ? 256 * row_bytes : 512;
  return split(chip, rows * row_bytes, planning::at_most(256 * row_bytes, 16384), multiple);
}

// Picks the cheapest way to learn whether the indices are in order, and returns the first phase.
inline ScatterPhase plan_scatter(const Shares& shares, int64_t survey_cores, int64_t count,
                                 int64_t index_bytes) {
  const bool few = count <= 6 * kTile && 8 * count * index_bytes <= shares.share;
  if (count <= kTile || few) return ScatterPhase::kCheckAndWrite;
  // A launch costs by its cores, a survey as much again in work, and a repair needs as many cores
  // as the attempt.
  return 2 * survey_cores < shares.cores ? ScatterPhase::kAfterSurvey : ScatterPhase::kAttempt;
}

// Shares of the ids. A row without any counts as one.
inline Shares plan_unpad(const Chip& chip, int64_t rows, int64_t width) {
  return split(chip, rows * planning::at_least(width, 1), kTile, kRepeatWords);
}

// Every core reading every length saves a launch, as long as the lengths are few beside the ids.
inline bool tallies_first(const Shares& shares, int64_t rows, int64_t width) {
  return shares.cores > 1 && (rows > 4 * kTile || (rows > kTile && width < 2 * shares.cores));
}

// Shares of whole rows.
inline Shares plan_mask(const Chip& chip, int64_t rows, int64_t width) {
  using namespace planning;
  constexpr int64_t kTileNs = 400;
  const int64_t tile_rows = width > kTile / 4 ? 1 : kTile / width;
  const int64_t cores =
      cores_for(chip, ceil_div(rows, tile_rows), kTileNs * ceil_div(width, kTile));
  return split(chip, rows, ceil_div(rows, cores), 1);
}

}  // namespace ascend_ragged::padding
