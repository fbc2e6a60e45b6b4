// Arithmetic for the planners, which run on the host.
#pragma once

#include "launch.h"

namespace ascend_ragged {

// Ascend C keeps the top 8 KiB of a core's UB for itself, and another 256 bytes.
constexpr int64_t kUbBytesOfA2 = 184 * 1024 - 256, kUbBytesOf950 = 248 * 1024 - 256;

struct Chip {
  int64_t vector_cores;
  int64_t ub_bytes;
};

constexpr int64_t clamp(int64_t a, int64_t low, int64_t high) {
  return a < low ? low : (a > high ? high : a);
}
constexpr int64_t at_least(int64_t a, int64_t low) { return a < low ? low : a; }
constexpr int64_t at_most(int64_t a, int64_t high) { return a > high ? high : a; }

// The largest n up to `most` for which fits(n) holds, or else 1. All smaller ones must fit too.
template <typename Fits>
int32_t largest_that(int64_t most, Fits fits) {
  int32_t n = 1;
  for (int32_t step = 1 << 14; step > 0; step /= 2) {
    if (n + step <= most && fits(n + step)) n += step;
  }
  return n;
}

// Starting a core takes time too. The vendor measures 0.5 us for one and about 7 us for 48.
constexpr int64_t kCoreStartNs = 138;

// The cores that finish `items` equal pieces of work soonest.
inline int64_t cores_for(const Chip& chip, int64_t items, int64_t item_ns) {
  int64_t best = 1;
  for (int64_t cores = 2; cores <= at_most(items, chip.vector_cores); ++cores) {
    const int64_t saved = (ceil_div(items, best) - ceil_div(items, cores)) * item_ns;
    if (saved > (cores - best) * kCoreStartNs) best = cores;
  }
  return best;
}

}  // namespace ascend_ragged
