// Arithmetic for the planners, which run on the host.
#pragma once

#include "chip.h"

namespace ascend_ragged::planning {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
constexpr int64_t clamp(int64_t a, int64_t low, int64_t high) {
  return a < low ? low : (a > high ? high : a);
}
constexpr int64_t at_least(int64_t a, int64_t low) { return a < low ? low : a; }
constexpr int64_t at_most(int64_t a, int64_t high) { return a > high ? high : a; }
constexpr int64_t bytes_of(FloatType type) { return type == FloatType::kFloat32 ? 4 : 2; }

// Starting a core takes time too. The vendor measures 0.5 us for one and about 7 us for 48.
constexpr int64_t kCoreStartNs = 138;

// The cores that finish `items` equal pieces of work soonest.
constexpr int64_t cores_for(const Chip& chip, int64_t items, int64_t item_ns) {
  int64_t best = 1;
  for (int64_t cores = 2; cores <= at_most(items, chip.vector_cores); ++cores) {
    const int64_t saved = (ceil_div(items, best) - ceil_div(items, cores)) * item_ns;
    if (saved > (cores - best) * kCoreStartNs) best = cores;
  }
  return best;
}

}  // namespace ascend_ragged::planning
