// The plan for filtering and sampling logits. Rows are cut into slices that fit in UB, and a row's
// slices pass what they found from one phase to the next through records in GM.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::sampling {

constexpr int32_t kMaxSlice = 4096;
constexpr int32_t kPivots = 16;
constexpr int64_t kMaxVocabulary = 1 << 24;  // Counts are kept in float32.

enum Phase : int32_t {
  kExtent,     // Each slice: its largest and smallest logit.
  kHistogram,  // Each slice: the mass and the count above each of the row's pivots.
  kCollect,  // Each slice: its logits between the pivots that bracket the cut, and their histogram.
  kSelect,   // Each row: the cut, found among those.
  kTally,    // Each slice: its mass above the cut, and its ties with it.
  kFinish,   // Each row: its token. Or each slice: its filtered logits.
  kWholeRow,  // All of these within UB, where a row is one slice.
};

struct Tiling {
  int32_t slice_length;
  int32_t slices;
  int64_t batch_rows;  // At a time, to bound the workspace.
  int64_t row_words;   // Of workspace: the records, and two lists of logits.
};

// A row's records, in words for each slice: extent, tally and histogram, and for each of two lists
// of candidates a count and a histogram.
constexpr int32_t kRecordWordsPerSlice = 4 * kBlockWords + 6 * kPivots;

inline Tiling plan(const Chip& chip, int64_t rows, int64_t vocabulary) {
  using namespace planning;
  constexpr int64_t kShortestSlice = 2048;
  constexpr int64_t kWorkspaceWords = 64 << 20;
  int64_t slices = ceil_div(vocabulary, kMaxSlice);
  // More slices than needed, if that shares a few rows evenly between all the cores.
  if (slices > 1) slices = round_up(slices * rows, chip.vector_cores) / rows;
  const int64_t length = round_up(
      at_least(ceil_div(vocabulary, slices), at_most(vocabulary, kShortestSlice)), kRepeatWords);
  slices = ceil_div(vocabulary, length);
  const int64_t row_words =
      slices == 1 ? 0 : round_up(kBlockWords + slices * (kRecordWordsPerSlice + 2 * length), 128);
  return {static_cast<int32_t>(length), static_cast<int32_t>(slices),
          slices == 1 ? rows : clamp(kWorkspaceWords / row_words, 1, rows), row_words};
}

// Rough times for a full slice or a row, which decide how many cores are worth starting.
inline int64_t cores_for(const Chip& chip, Phase phase, bool by_row, int64_t items) {
  const bool light = phase == kExtent || phase == kTally || phase == kFinish;
  return planning::cores_for(chip, items, by_row ? 3000 : light ? 450 : 1500);
}

// For the kernels that do a little scalar work for each row.
constexpr int32_t kMaxRowsInStep = 64;

struct RowBatches {
  int32_t rows;
  int32_t cores;
};

inline RowBatches plan_row_batches(const Chip& chip, int64_t rows) {
  using namespace planning;
  const int64_t batch =
      clamp(round_up(ceil_div(rows, chip.vector_cores), kBlockWords), kBlockWords, kMaxRowsInStep);
  return {static_cast<int32_t>(batch),
          static_cast<int32_t>(at_most(ceil_div(rows, batch), chip.vector_cores))};
}

}  // namespace ascend_ragged::sampling
