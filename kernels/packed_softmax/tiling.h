// How the packed softmax shares out its work and its UB. The planner runs on the host.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::packed_softmax {

constexpr int32_t kMaxTile = 12288;  // Elements; a tile is a whole number of repeats.
constexpr int32_t kMaxTileRows = 248;
constexpr int32_t kShortRow = 32;  // Rows up to this long can share a tile across sequences.
constexpr int32_t kFixedUbBytes = 38 * 1024;  // Every buffer whose size ignores the tile's.

// What a row and a sequence cost beyond their elements, in elements.
constexpr int64_t kRowCost = 128;
constexpr int64_t kSequenceCost = 2048;

// A short list of lengths travels in the launch's arguments, 16 bits each, and needs no upload.
constexpr int32_t kListWords = 8, kLengthsPerWord = 4, kListedLengthBits = 16;
constexpr int64_t kLongestListed = 0x7FFF;

struct Problem {
  int64_t elements;
  int64_t sequences;
  int64_t heads;
  FloatType type;
  bool gradient;
};

struct Tiling {
  int64_t cores;
  int64_t tile;
  bool batches_short_rows;
  int64_t tally_cores, tally_share;  // 0 where every core checks all the sums itself.
};

inline Tiling plan(const Chip& chip, const Problem& problem) {
  using namespace planning;
  constexpr int64_t kLeastCostPerCore = 8192, kSequencesAtOnce = 1024;
  const int64_t inputs = problem.gradient ? 2 : 1;
  const int64_t queued = 2 * (inputs + 1) * bytes_of(problem.type);
  const int64_t widened = problem.type == FloatType::kFloat32 ? 0 : 4 * inputs;
  const int64_t products = problem.gradient ? 4 : 0;
  // Batching takes UB from the tiles, so it is for calls whose typical sequence is short.
  const bool batches =
      problem.sequences > 1 &&
      problem.elements / problem.heads / problem.sequences <= kShortRow * kShortRow / 2;
  const int64_t batching = batches ? 4 * (inputs + 1) + 5 : 0;
  // Each repeat also leaves a block of partial results.
  const int64_t repeat_bytes =
      kRepeatWords * (queued + widened + products + batching) + kBlockBytes;
  const int64_t repeats = (chip.ub_bytes - kFixedUbBytes) / repeat_bytes;
  // A batch's rows go in eights.
  const int64_t tile = (batches ? repeats / 4 * 4 : repeats) * kRepeatWords;
  const int64_t cost =
      problem.elements + kSequenceCost * at_most(problem.sequences, problem.elements);
  Tiling tiling = {clamp(cost / kLeastCostPerCore, 1, chip.vector_cores), at_most(tile, kMaxTile),
                   batches, 0, 0};
  if (problem.sequences > 4 * kSequencesAtOnce && chip.vector_cores > 1) {
    tiling.tally_share = round_up(ceil_div(problem.sequences, chip.vector_cores), kSequencesAtOnce);
    tiling.tally_cores = ceil_div(problem.sequences, tiling.tally_share);
  }
  return tiling;
}

}  // namespace ascend_ragged::packed_softmax
