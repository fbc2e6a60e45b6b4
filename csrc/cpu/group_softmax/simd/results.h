// From totals to results.
#pragma once

#include "csrc/cpu/group_softmax/simd/kernels.h"
#include "csrc/cpu/runtime/simd/exp.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {

// Watches totals of scaled_exp for any that cannot be used as they are.
template <typename Real>
class RangeWatch {
 public:
  // Totals are never negative, so their bits are in order, with NaN above them all.
  SIMD_INLINE void see(Vector<Real> total) {
    worst_ = greater(worst_, bit_cast<Bits>(total) - bits_of(Range::kLeastTotal));
  }

  SIMD_INLINE Mask<Real> failed() const {
    return worst_ > bits_of(Range::kGreatestTotal) - bits_of(Range::kLeastTotal);
  }

 private:
  using Range = SoftmaxRange<Real>;
  using Bits = Vector<typename Range::Bits>;

  static SIMD_INLINE Bits bits_of(Real value) { return bit_cast<Bits>(broadcast(value)); }

  Bits worst_{};
};

template <typename Real>
SIMD_INLINE Mask<Real> out_of_range(Vector<Real> total) {
  RangeWatch<Real> watch;
  watch.see(total);
  return watch.failed();
}

// A total in range keeps a shift of 0, and so the very bits it would have had with no troublesome
// neighbour.
template <typename Real>
SIMD_INLINE Vector<Real> shift_for(Vector<Real> total, Vector<Real> maximum) {
  return out_of_range<Real>(total) != 0 ? maximum : Vector<Real>{};
}

// term / total. The reciprocal alone would not make a group of one exactly 1.
template <typename Real>
SIMD_INLINE Vector<Real> share_of(Vector<Real> term, Vector<Real> total, Vector<Real> reciprocal) {
  return term == total ? broadcast<Real>(1) : term * reciprocal;
}

template <typename Real>
SIMD_INLINE Vector<Real> log_of_total(Vector<Real> total) {
  return log_of<Real>(total, SoftmaxRange<Real>::kScaleBits);
}

// Rounding must not lift it above 0.
template <typename V>
SIMD_INLINE V log_share_of(V shifted_value, V log_total) {
  return lesser(V{}, shifted_value - log_total);
}

template <Mode mode, typename V>
SIMD_INLINE V gradient_term(V y, V g) {
  return mode == kLogGradient ? g : y * g;
}

template <Mode mode, typename Real>
SIMD_INLINE Vector<Real> gradient_of(Vector<Real> y, Vector<Real> g, Vector<Real> total) {
  return mode == kLogGradient ? g - exp_of<Real>(y) * total : softmax_gradient(y, g, total);
}

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
