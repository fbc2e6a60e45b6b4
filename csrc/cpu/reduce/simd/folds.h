// What sets the reductions apart: their terms, how those combine, and the step from total to
// result.
#pragma once

#include "csrc/cpu/reduce/simd/kernels.h"
#include "csrc/cpu/runtime/simd/exp.h"
#include "csrc/cpu/runtime/simd/reader.h"

namespace ascend_ragged::cpu::reduce::SIMD_LEVEL {

template <typename Format, Fold fold>
struct Folding {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;

  static constexpr bool kAdds = fold != kMax && fold != kMin;
  static constexpr bool kHasPivots = fold == kTies || fold == kExponentials;
  static constexpr double kIdentity = kAdds ? 0 : fold == kMax ? -__builtin_inf() : __builtin_inf();

  static SIMD_INLINE Reals term(Reals x, Reals pivot) {
    if constexpr (fold == kTies) return x == pivot ? broadcast<Real>(1) : Reals{};
    return fold == kExponentials ? exp_of<Real>(x - pivot) : x;
  }

  // NaN in either gives NaN.
  template <typename V>
  static SIMD_INLINE V combine(V a, V b) {
    if constexpr (kAdds) return a + b;
    return a == a ? (fold == kMax ? greater(a, b) : lesser(a, b)) : a;
  }

  // Writes `lanes` results from element `at` on, for a group of `rows` rows.
  static SIMD_INLINE void finish(const Job& job, int64_t at, int lanes, Reals total, int64_t rows) {
    const auto gradient = [&] {
      return load_widened<Format>(static_cast<const Stored*>(job.gradient) + at, lanes);
    };
    if constexpr (kHasPivots) {
      if (fold == kTies || job.finish == Finish::kFactor) {
        return store_narrowed<NativeFormat<Real>>(static_cast<Real*>(job.out) + at,
                                                  gradient() / total, lanes);
      }
      total = rows == 0 ? broadcast<Real>(-__builtin_inf()) : log_sum(job, at, lanes, total);
    } else if (rows == 0) {
      total = Reals{};
    } else if (fold == kSum && job.finish != Finish::kTotal) {
      total = (job.finish == Finish::kMean ? total : gradient()) / static_cast<Real>(rows);
    }
    store_narrowed<Format>(static_cast<Stored*>(job.out) + at, total, lanes);
  }

 private:
  // As in SoftmaxRange, which says why most groups need no shift.
  static SIMD_INLINE Reals log_sum(const Job& job, int64_t at, int lanes, Reals total) {
    const Reals log = log_of<Real>(total);
    if (job.finish == Finish::kShiftedLog) {
      const Reals found = load_widened<Format>(static_cast<const Stored*>(job.out) + at, lanes);
      const Reals maximum = Reader<Format>(job.pivots).at(at);
      return found == found ? found : maximum - maximum == 0 ? maximum + log : maximum;
    }
    const auto in_range = (total >= SoftmaxRange<Real>::kLeastTotal * kUnscale<Real>)&(
        total <= SoftmaxRange<Real>::kGreatestTotal * kUnscale<Real>);
    if (any_lane(~in_range & (lane_numbers<Real>() < lanes)))
      __atomic_store_n(job.left_nan, true, __ATOMIC_RELAXED);
    return in_range ? log : broadcast<Real>(__builtin_nan(""));
  }
};

}  // namespace ascend_ragged::cpu::reduce::SIMD_LEVEL
