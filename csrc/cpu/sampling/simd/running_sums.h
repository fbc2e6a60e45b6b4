// ATB's two counts in a row of running sums. Rounding can make a row dip, so every entry is read.
#pragma once

#include "csrc/cpu/runtime/simd/formats.h"
#include "csrc/cpu/sampling/simd/kernels.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {

// The rule is defined in float32, whatever the row's type. These plain loops are vectorised.
template <typename Format>
class RunningSums {
 public:
  static constexpr int kBlock = 512;

  RunningSums(const void* sums, int64_t length)
      : sums_(static_cast<const typename Format::Stored*>(sums)), length_(length) {}

  float at(int64_t i) const { return load_widened<Format>(sums_ + i, 1)[0]; }

  // Calls body(values, count) for one block after another.
  template <typename Body>
  SIMD_INLINE void for_each_block(Body body) const {
    using Real = typename Format::Real;
    for (int64_t first = 0; first < length_; first += kBlock) {
      const int count = lesser<int64_t>(kBlock, length_ - first);
      float block[kBlock];
      for_each_vector<Real>(count, [&](int64_t i, int lanes) {
        const auto values = load_widened<Format>(sums_ + first + i, lanes);
        store(block + i, __builtin_convertvector(values, Vector<float, kLanes<Real>>));
      });
      body(block, count);
    }
  }

 private:
  const typename Format::Stored* sums_;
  int64_t length_;
};

// Whether an entry lies over 2 % below an earlier one, or below `highest`, which is kept up to
// date.
SIMD_INLINE bool falls(const float* sums, int count, float& highest) {
  int rises = sums[0] >= highest;
  for (int i = 1; i < count; ++i) rises += sums[i] >= sums[i - 1];
  if (rises == count) {
    highest = sums[count - 1];
    return false;
  }
  bool found = false;
  for (int i = 0; i < count; ++i) {
    highest = greater(sums[i], highest);
    found |= sums[i] < lesser(0.98f * highest, 1.02f * highest);
  }
  return found;
}

template <typename Format>
SumCounts count_sums(const void* row, int64_t length, float top_p, float uniform) {
  const RunningSums<Format> sums(row, length);
  int32_t below = 0, reached = 0;
  float highest = -__builtin_inff();
  bool bad = false;
  sums.for_each_block([&](const float* block, int count) {
    for (int i = 0; i < count; ++i) below += block[i] < top_p;
    bad |= falls(block, count, highest);
  });
  if (bad) return {-1, -1};
  const int32_t last = greater(below, 1) - 1;
  const float limit = uniform * sums.at(last);
  sums.for_each_block([&](const float* block, int count) {
    for (int i = 0; i < count; ++i) reached += block[i] <= limit;
  });
  return {lesser(reached, last), below};
}

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
