// What the softmax over score rows and its gradient share: reductions of several rows in step.
//
// A row's bits depend only on its own values, never on the rows that are computed beside it.
#pragma once

#include "csrc/cpu/packed_softmax/simd/kernels.h"
#include "csrc/cpu/runtime/simd/formats.h"

namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL {

#define FOR_ROWS_IN_STEP(i) _Pragma("GCC unroll 4") for (int i = 0; i < kRowsInStep; ++i)

constexpr int kMostTileRows = 32;
// Long rows are totalled in stretches of this many vectors, to bound the rounding error.
constexpr int kVectorsInStretch = 64;

SIMD_INLINE int64_t rows_in_tile(int64_t pitch) {
  const int64_t rows = lesser<int64_t>(kScoreTileElements / pitch, kMostTileRows);
  return greater<int64_t>(rows / kRowsInStep, 1) * kRowsInStep;
}

// Reduces each row's vector to one number.
template <typename Reduction, typename Real>
SIMD_INLINE void fold_rows(const Vector<Real> (&rows)[kRowsInStep], Real* results) {
  if constexpr (kLanes<Real> < kRowsInStep) {
    FOR_ROWS_IN_STEP(i) results[i] = fold_lanes<Reduction, Real, 1>(rows[i])[0];
  } else {
    const auto folded = fold_lanes<Reduction, Real, kRowsInStep>(
        fold_pair<Reduction, Real, 2>(fold_pair<Reduction, Real, 1>(rows[0], rows[1]),
                                      fold_pair<Reduction, Real, 1>(rows[2], rows[3])));
    store(results, Vector<Real, kRowsInStep>{folded[0], folded[1], folded[2], folded[3]});
  }
}

}  // namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL
