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

}  // namespace ascend_ragged::planning
