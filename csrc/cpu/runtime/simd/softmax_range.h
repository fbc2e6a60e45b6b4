// When a softmax can do without subtracting its maximum, and so without a pass to find it.
//
// Exponentials are computed times 2^kScaleBits. If a group's total of them lies in
// [kLeastTotal, kGreatestTotal], then none overflowed, and any that underflowed would round to 0
// in the result anyway. In float32 that holds when the largest logit is between about -27 and 29.
// Other groups are computed again with their maximum subtracted.
#pragma once

#include <cstdint>

namespace ascend_ragged::cpu {

template <typename Real>
struct SoftmaxRange;

template <>
struct SoftmaxRange<float> {
  using Bits = uint32_t;
  static constexpr int kScaleBits = 64;
  static constexpr float kLeastTotal = 0x1p25f;
  static constexpr float kGreatestTotal = 0x1p126f;
};

template <>
struct SoftmaxRange<double> {
  using Bits = uint64_t;
  static constexpr int kScaleBits = 512;
  static constexpr double kLeastTotal = 0x1p54;
  static constexpr double kGreatestTotal = 0x1p1022;
};

}  // namespace ascend_ragged::cpu
