// The exponential and the logarithm of softmax, and its gradient.
#pragma once

#include "csrc/cpu/runtime/simd/softmax_range.h"
#include "csrc/cpu/runtime/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <typename Real>
struct ExpConstants;

// ln 2 is split so that its high part times any exponent is exact.
template <>
struct ExpConstants<float> {
  static constexpr int kMantissaBits = 23, kBias = 127, kDegree = 5;
  static constexpr float kLn2High = 0x1.62ep-1f, kLn2Low = 3.1946184945e-5f;

  // The minimax polynomial of exp(r) for |r| <= ln 2 / 2, good to 1e-7.
  static constexpr float coefficient(int power) {
    constexpr float kAll[] = {
        1, 0.999999702f, 0.499991506f, 0.166676372f, 0.0418979749f, 0.00829030667f};
    return kAll[power];
  }
};

template <>
struct ExpConstants<double> {
  static constexpr int kMantissaBits = 52, kBias = 1023, kDegree = 13;
  static constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 1.90821492927058770002e-10;

  static constexpr double coefficient(int power) {
    return power == 0 ? 1 : coefficient(power - 1) / power;
  }
};

// Adds to `sum`, by Horner's rule, the terms of exp(r) from `power` down.
template <typename Real, int power, int count>
SIMD_INLINE void add_exp_terms(const Vector<Real> (&r)[count], Vector<Real> (&sum)[count]) {
  constexpr Real kCoefficient = ExpConstants<Real>::coefficient(power);
  const auto coefficient = broadcast(kCoefficient);
  for (int i = 0; i < count; ++i) {
    sum[i] = power == ExpConstants<Real>::kDegree ? coefficient : fma(sum[i], r[i], coefficient);
  }
  if constexpr (power > 0) add_exp_terms<Real, power - 1>(r, sum);
}

// exp(x) * 2^kScaleBits, to a few units in the last place. Results below the normal range are
// exactly 0, those near overflow stop at a value above kGreatestTotal, and NaN stays NaN.
// Works in place, on several vectors in step: one alone is a long chain of dependent instructions.
template <typename Real, int count>
SIMD_INLINE void scaled_exp(Vector<Real> (&x)[count]) {
  using C = ExpConstants<Real>;
  using Bits = typename SoftmaxRange<Real>::Bits;
  constexpr double kLn2 = 0.693147180559945309417;
  constexpr int kScaleBits = SoftmaxRange<Real>::kScaleBits;
  constexpr Real kLowest = (1 - C::kBias - kScaleBits) * kLn2;
  constexpr Real kHighest = (C::kBias - kScaleBits) * kLn2;
  // Adding this rounds to an integer, and leaves the result's biased exponent in the low bits.
  constexpr Real kRounder = (Bits{3} << (C::kMantissaBits - 1)) + C::kBias + kScaleBits;

  Vector<Real> r[count], power[count];
  for (int i = 0; i < count; ++i) r[i] = lesser(broadcast(kHighest), x[i]);
  for (int i = 0; i < count; ++i) {
    const auto rounded = fma(r[i], broadcast<Real>(1 / kLn2), broadcast(kRounder));
    const auto exponent = rounded - kRounder;
    if constexpr (kFusesMultiplyAdd && sizeof(Real) == 4) {
      // The nearest float to ln 2 happens to be within 2e-9 of it.
      r[i] = fma(exponent, broadcast<Real>(-kLn2), r[i]);
    } else {
      r[i] = fma(exponent, broadcast(-C::kLn2Low), fma(exponent, broadcast(-C::kLn2High), r[i]));
    }
    power[i] = bit_cast<Vector<Real>>(bit_cast<Vector<Bits>>(rounded) << C::kMantissaBits);
  }
  Vector<Real> series[count] = {};
  add_exp_terms<Real, C::kDegree>(r, series);
  for (int i = 0; i < count; ++i) x[i] = x[i] < kLowest ? Vector<Real>{} : series[i] * power[i];
}

template <typename Real>
constexpr Real kUnscale = SoftmaxRange<Real>::kScaleBits == 64 ? 0x1p-64 : 0x1p-512;

// For results that should be at most about 1. Those too large for scaled_exp become infinite.
template <typename Real>
SIMD_INLINE Vector<Real> exp_of(Vector<Real> x) {
  Vector<Real> scaled[] = {x};
  scaled_exp<Real>(scaled);
  const auto infinity = broadcast<Real>(__builtin_inf());
  return scaled[0] > SoftmaxRange<Real>::kGreatestTotal ? infinity : scaled[0] * kUnscale<Real>;
}

// log(x / 2^scale_bits), to a few units in the last place, for a normal x > 0. NaN stays NaN.
template <typename Real>
SIMD_INLINE Vector<Real> log_of(Vector<Real> x, int scale_bits = 0) {
  using C = ExpConstants<Real>;
  using Bits = typename SoftmaxRange<Real>::Bits;
  const auto bits_of = [](Real value) { return bit_cast<Vector<Bits>>(broadcast(value)); };
  // x is m * 2^e, with m within a factor of the square root of 2 from 1.
  const auto bits = bit_cast<Vector<Bits>>(x);
  const auto biased = (bits + (bits_of(1) - bits_of(0.70710678118654752))) >> C::kMantissaBits;
  const auto m = bit_cast<Vector<Real>>(bits - (biased << C::kMantissaBits) + bits_of(1));
  constexpr Real kUnitStep = Bits{1} << C::kMantissaBits;  // Its last place is worth 1.
  const auto e =
      bit_cast<Vector<Real>>(biased | bits_of(kUnitStep)) - (kUnitStep + C::kBias + scale_bits);
  // log(m) = 2 (s + s^3 / 3 + s^5 / 5 + ...)
  const auto s = (m - 1) / (m + 1), square = s * s;
  Vector<Real> series{};
#pragma GCC unroll 16
  for (int power = sizeof(Real) == 4 ? 7 : 21; power > 0; power -= 2) {
    series = fma(series, square, broadcast(Real{2} / power));
  }
  return fma(e, broadcast<Real>(0.693147180559945309417), fma(series, s, x - x));
}

// A softmax's gradient, y * (g - total), on halves so that the difference cannot overflow.
template <typename V, typename Total>
SIMD_INLINE V softmax_gradient(V y, V g, Total total) {
  return y * (g * 0.5f - total * 0.5f) * 2;
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
