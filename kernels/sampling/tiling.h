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
  launch.has_leaders = slices <= kMostGroups && (launch.top_k > 0 || launch.top_k_bytes > 0 ||
                                                 launch.top_n > 0 || launch.min_tokens > 1);
  launch.row_words = round_up(kBlockWords + slices * (kRecordWordsPerSlice + 2 * length), 128);
  return clamp(kWorkspaceWords / launch.row_words, 1, rows);
}

// A rough time for a full slice.
inline int64_t slice_ns(Phase phase) {
  return phase == kHistogram || phase == kCollect ? 1500 : 450;
}

inline int64_t cores_for_phase(const Chip& chip, const LogitsLaunch& launch) {
  if (launch.by_row) return cores_for(chip, launch.rows, 3000);
  return cores_for(chip, launch.rows * launch.slices, slice_ns(launch.phase));
}

// Whether one launch, in which each core takes whole rows through all the phases, beats `launches`
// that share the slices evenly. `all_slice_ns` is a slice's time in all of them.
inline bool suits_one_launch(const Chip& chip, const LogitsLaunch& launch, int64_t launches,
                             int64_t all_slice_ns) {
  const int64_t slices = launch.rows * launch.slices, cores = at_most(slices, chip.vector_cores);
  const int64_t busiest = ceil_div(launch.rows, chip.vector_cores) * launch.slices;
  return (busiest - ceil_div(slices, cores)) * all_slice_ns <=
         (launches - 1) * cores * kCoreStartNs;
}

// Fills in the batch, and returns the number of cores.
template <typename Launch>
int64_t plan_batches(const Chip& chip, Launch& launch, int64_t least_rows = kBlockWords) {
  const int64_t each = round_up(ceil_div(launch.rows, chip.vector_cores), least_rows);
  launch.batch = at_most(each, kMaxBatch);
  return at_most(ceil_div(launch.rows, launch.batch), chip.vector_cores);
}

// Plans for scoring given tokens, from rough times.
constexpr int64_t kMergeNs = 1500, kSecondLaunchNs = 5000;

// The slices decide how a row's sums round, so they depend on the vocabulary and the type alone.
template <typename Launch>
void plan_slices(Launch& launch) {
  const int64_t fewest = ceil_div(launch.vocabulary, kScoreSliceBytes / bytes_of(launch.type));
  launch.slice_length = round_up(ceil_div(launch.vocabulary, fewest), kScoreRun);
  launch.slices = ceil_div(launch.vocabulary, launch.slice_length);
}

template <typename Launch>
int64_t slice_ns(const Launch& launch) {
  return 400 + launch.slice_length / 8;
}

template <typename Launch>
int64_t cores_for_slices(const Chip& chip, const Launch& launch) {
  return cores_for(chip, launch.rows * launch.slices, slice_ns(launch));
}

// Whether rows alone keep the cores so busy that sharing out slices would not repay a launch.
inline bool takes_whole_rows(const Chip& chip, const ScoresLaunch& launch) {
  const int64_t by_rows = ceil_div(launch.rows, chip.vector_cores) * launch.slices;
  const int64_t by_slices = ceil_div(launch.rows * launch.slices, chip.vector_cores);
  return (by_rows - by_slices) * slice_ns(launch) <= kSecondLaunchNs;
}

inline int64_t cores_for_phase(const Chip& chip, const ScoresLaunch& launch) {
  if (launch.phase == kSumSlices) return cores_for_slices(chip, launch);
  const int64_t summing_ns = launch.phase == kSumAndMerge ? launch.slices * slice_ns(launch) : 0;
  return cores_for(chip, launch.rows, summing_ns + kMergeNs);
}

}  // namespace ascend_ragged::sampling
