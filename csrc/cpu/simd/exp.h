// The exponential of softmax.
#pragma once

#include "csrc/cpu/simd/softmax_range.h"
#include "csrc/cpu/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <typename Real>
struct ExpConstants;

// ln 2 is split so that its high part times any exponent is exact.
template <>
struct ExpConstants<float> {
  using Bits = uint32_t;
  static constexpr int kMantissaBits = 23, kBias = 127, kDegree = 6;
  static constexpr float kLn2High = 0x1.62ep-1f, kLn2Low = 3.1946184945e-5f;
};

template <>
struct ExpConstants<double> {
  using Bits = uint64_t;
  static constexpr int kMantissaBits = 52, kBias = 1023, kDegree = 13;
  static constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 1.90821492927058770002e-10;
};

// The Taylor series of exp from the term `power` on, divided by r^power.
template <typename Real, int power = 0, int64_t factorial = 1>
SIMD_INLINE Vector<Real> exp_series(Vector<Real> r) {
  const auto coefficient = broadcast(static_cast<Real>(1.0 / factorial));
  if constexpr (power == ExpConstants<Real>::kDegree) {
    return coefficient;
  } else {
    return fma(exp_series<Real, power + 1, factorial*(power + 1)>(r), r, coefficient);
  }
}

// exp(x) * 2^kScaleBits, to a few units in the last place. Results below the normal range are
// exactly 0, those near overflow stop at a value above kGreatestTotal, and NaN stays NaN.
template <typename Real>
SIMD_INLINE Vector<Real> scaled_exp(Vector<Real> x) {
  using C = ExpConstants<Real>;
  using Bits = typename C::Bits;
  constexpr double kLn2 = 0.693147180559945309417;
  constexpr int kScaleBits = SoftmaxRange<Real>::kScaleBits;
  constexpr Real kLowest = (1 - C::kBias - kScaleBits) * kLn2;
  constexpr Real kHighest = (C::kBias - kScaleBits) * kLn2;
  // Adding this rounds to an integer, and leaves the result's biased exponent in the low bits.
  constexpr Real kRounder = (Bits{3} << (C::kMantissaBits - 1)) + C::kBias + kScaleBits;

  x = lesser(broadcast(kHighest), x);
  const auto rounded = fma(x, broadcast<Real>(1 / kLn2), broadcast(kRounder));
  const auto exponent = rounded - kRounder;
  auto r = fma(exponent, broadcast(-C::kLn2High), x);
  r = fma(exponent, broadcast(-C::kLn2Low), r);
  const auto power = bit_cast<Vector<Real>>(bit_cast<Vector<Bits>>(rounded) << C::kMantissaBits);
  return x < kLowest ? Vector<Real>{} : exp_series<Real>(r) * power;
}

// All ones where a total of scaled_exp cannot be used as it is.
template <typename Real>
SIMD_INLINE Mask<Real> out_of_range(Vector<Real> total) {
  using Range = SoftmaxRange<Real>;
  return greater(lesser(total, broadcast(Range::kGreatestTotal)), broadcast(Range::kLeastTotal)) !=
         total;
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
