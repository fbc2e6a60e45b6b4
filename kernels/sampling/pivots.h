// The values at which a histogram of logits is cut.
#pragma once

#include "arguments.h"

namespace ascend_ragged::sampling {

// Falling values. What lies above the last is everything that the search may keep.
struct Pivots {
  float at[kPivots];

  __aicore__ inline void space_by_value(float top, float bottom) {
    spread(0, kPivots - 1, top, bottom);
    at[kPivots - 1] = minus_infinity();
  }

  // For a row whose bulk lies below `crest`, far under a few peaks.
  __aicore__ inline void space_under_peaks(float top, float crest, float bottom) {
    constexpr int32_t kForPeaks = 3;
    spread(0, kForPeaks, top, crest);
    spread(kForPeaks, kPivots - 1 - kForPeaks, crest, bottom);
    at[kPivots - 1] = minus_infinity();
  }

  __aicore__ inline void spread(int32_t first, int32_t count, float top, float bottom) {
    const float step = top / static_cast<float>(count) - bottom / static_cast<float>(count);
    for (int32_t j = 0; j < count; ++j) {
      at[first + j] = larger(top - static_cast<float>(j + 1) * step, bottom);
    }
  }

  // Evenly among the floats that lie between, which narrows any range to one value in nine rounds.
  __aicore__ inline void space_by_rank(float top, float bottom) {
    const int64_t high = rank_of(top), span = high - rank_of(bottom);
    for (int32_t j = 0; j < kPivots - 1; ++j) {
      at[j] = at_rank(high - ceil_div<int64_t>((j + 1) * span, kPivots - 1));
    }
    at[kPivots - 1] = minus_infinity();
  }

  __aicore__ inline static int64_t rank_of(float value) {
    FloatBits both;
    both.value = value;
    return both.bits < 0 ? vec::kInt32Min - both.bits : both.bits;
  }

  __aicore__ inline static float at_rank(int64_t rank) {
    return from_bits(static_cast<int32_t>(rank < 0 ? vec::kInt32Min - rank : rank));
  }
};

// Of cumulative sums, the first that brings `base` up to `target`. Where rounding leaves the target
// out of reach, the first that holds everything. Either way something lies above that pivot and not
// above the one before.
__aicore__ inline int32_t first_reaching(const float* sums, float base, float target) {
  int32_t j = 0;
  while (sums[j] < sums[kPivots - 1] && (sums[j] == 0 || base + sums[j] < target)) ++j;
  return j;
}

}  // namespace ascend_ragged::sampling
