// How the packed softmax shares out its work and its UB. The planner runs on the host.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::packed_softmax {

constexpr int32_t kMaxTile = 12288;  // Elements; a tile is a whole number of repeats.
constexpr int32_t kMaxTileRows = 248;
constexpr int32_t kFixedUbBytes = 38 * 1024;  // Every buffer whose size ignores the tile's.

// What a row and a sequence cost beyond their elements, in elements.
constexpr int64_t kRowCost = 128;
constexpr int64_t kSequenceCost = 2048;

struct Problem {
  int64_t elements;
  int64_t sequences;
  FloatType type;
  bool gradient;
};

struct Tiling {
  int64_t cores;
  int64_t tile;
};

inline Tiling plan(const Chip& chip, const Problem& problem) {
  using namespace planning;
  constexpr int64_t kLeastCostPerCore = 8192;
  const int64_t inputs = problem.gradient ? 2 : 1;
  const int64_t queued = 2 * (inputs + 1) * bytes_of(problem.type);
  const int64_t widened = problem.type == FloatType::kFloat32 ? 0 : 4 * inputs;
  const int64_t products = problem.gradient ? 4 : 0;
  // Each repeat also leaves a block of partial results.
  const int64_t repeat_bytes = kRepeatWords * (queued + widened + products) + kBlockBytes;
  const int64_t tile = (chip.ub_bytes - kFixedUbBytes) / repeat_bytes * kRepeatWords;
  const int64_t cost =
      problem.elements + kSequenceCost * at_most(problem.sequences, problem.elements);
  return {clamp(cost / kLeastCostPerCore, 1, chip.vector_cores), at_most(tile, kMaxTile)};
}

}  // namespace ascend_ragged::packed_softmax
