// Plans for the sampling kernels.
#pragma once

#include "../common/planning.h"
#include "launch.h"

namespace ascend_ragged::sampling {

// Fills in the slices, and returns how many rows to take at a time, which bounds the workspace.
// The slices decide how a row's sums round, so they depend on the vocabulary alone.
inline int64_t plan(LogitsLaunch& launch) {
  const int64_t rows = launch.rows, vocabulary = launch.vocabulary;
  constexpr int64_t kWorkspaceWords = 64 << 20;
  const int64_t length =
      round_up(ceil_div(vocabulary, ceil_div(vocabulary, kMaxSlice)), kRepeatWords);
  const int64_t slices = ceil_div(vocabulary, length);
  launch.slice_length = length;
  launch.slices = slices;
  if (slices == 1) return rows;
  launch.row_words = round_up(kBlockWords + slices * (kRecordWordsPerSlice + 2 * length), 128);
  return clamp(kWorkspaceWords / launch.row_words, 1, rows);
}

// From rough times for a full slice or a row.
inline int64_t cores_for_phase(const Chip& chip, const LogitsLaunch& launch, bool by_row) {
  const bool light = launch.phase == kExtent || launch.phase == kTally || launch.phase == kFinish;
  if (by_row) return cores_for(chip, launch.rows, 3000);
  return cores_for(chip, launch.rows * launch.slices, light ? 450 : 1500);
}

// Fills in the batch, and returns the number of cores.
template <typename Launch>
int64_t plan_batches(const Chip& chip, Launch& launch, int64_t least_rows = kBlockWords) {
  const int64_t each = round_up(ceil_div(launch.rows, chip.vector_cores), least_rows);
  launch.batch = at_most(each, kMaxBatch);
  return at_most(ceil_div(launch.rows, launch.batch), chip.vector_cores);
}

}  // namespace ascend_ragged::sampling
