// The choice between two routes for ids in any order. Either the rows are split into parts, each of
// which totals its rows in a table of its own, or they are sorted.
#pragma once

#include <ATen/Context.h>

#include <algorithm>

#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu {

// Parts are merged in the type of the arithmetic, whose error grows with their number.
constexpr int64_t kMostParts = 64;

inline int64_t parts_for(int64_t rows, int64_t width, int64_t groups) {
  constexpr int64_t kDeterministicParts = 8;
  const bool fixed = at::globalContext().deterministicAlgorithms();
  // A part must add more rows than it has slots to clear and merge.
  const int64_t most = std::min({kMostParts, rows * width / kGrainElements, rows / groups});
  return std::clamp<int64_t>(most, 1, fixed ? kDeterministicParts : available_threads());
}

// Sorting is up to three times the work of tables, but every thread can share in it.
inline bool sorting_pays(int64_t rows, int64_t parts) {
  // The two routes round differently, and in that mode threads must not change a bit.
  if (at::globalContext().deterministicAlgorithms()) return false;
  return 4 * parts <= std::min({available_threads(), rows / kGrainElements, kMostParts});
}

// Rows of several cache lines are read as fast in any order, and then need no table.
inline bool rows_are_worth_gathering(int64_t rows, int64_t row_bytes, int64_t groups) {
  return row_bytes >= 128 && rows < 64 * groups;
}

}  // namespace ascend_ragged::cpu
