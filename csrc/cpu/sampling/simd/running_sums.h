// ATB's two counts in a row of running sums. Rounding can make a row dip by 2 %, so a search only
// finds the entries that lie that near a limit, and those are counted one by one.
#pragma once

#include "csrc/cpu/runtime/simd/formats.h"
#include "csrc/cpu/sampling/simd/kernels.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {

// No entry after this one is lower.
SIMD_INLINE float after_dip(float sum) { return lesser(0.98f * sum, 1.02f * sum); }

// The rule is defined in float32, whatever the row's type. These plain loops are vectorised.
template <typename Format>
class RunningSums {
 public:
  RunningSums(const void* sums, int64_t length)
      : sums_(static_cast<const typename Format::Stored*>(sums)), length_(length) {}

  float at(int64_t i) const { return load_widened<Format>(sums_ + i, 1)[0]; }

  // `passes` holds for the sums below `limit`, and for none above it.
  template <typename Test>
  int32_t count(float limit, Test passes) const {
    using Real = typename Format::Real;
    const int64_t begin = end_of(0, [=](float sum) { return sum < after_dip(limit); });
    const int64_t end = end_of(begin, [=](float sum) { return !(after_dip(sum) > limit); });
    int32_t total = begin;
    for (int64_t first = begin; first < end; first += kBlock) {
      const int size = lesser<int64_t>(kBlock, end - first);
      float block[kBlock];
      for_each_vector<Real>(size, [&](int64_t i, int lanes) {
        const auto values = load_widened<Format>(sums_ + first + i, lanes);
        store(block + i, __builtin_convertvector(values, Vector<float, kLanes<Real>>));
      });
      for (int i = 0; i < size; ++i) total += passes(block[i]);
    }
    return total;
  }

 private:
  static constexpr int kBlock = 512;

  // Bisects from `low` on, to a place where `holds` turns false.
  template <typename Test>
  SIMD_INLINE int64_t end_of(int64_t low, Test holds) const {
    for (int64_t high = length_; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (holds(at(middle))) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  const typename Format::Stored* sums_;
  int64_t length_;
};

template <typename Format>
SumCounts count_sums(const void* row, int64_t length, float top_p, float uniform) {
  const RunningSums<Format> sums(row, length);
  if (sums.at(length - 1) < after_dip(sums.at(0))) return {-1, -1};
  const int32_t below = sums.count(top_p, [=](float sum) { return sum < top_p; });
  const int32_t last = greater(below, 1) - 1;
  const float limit = uniform * sums.at(last);
  return {lesser(sums.count(limit, [=](float sum) { return sum <= limit; }), last), below};
}

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
