// What sets the folds apart: their terms, how those combine, and the step from total to
// result.
#pragma once

#include "csrc/cpu/grouping/simd/fold_kernels.h"
#include "csrc/cpu/runtime/simd/exp.h"
#include "csrc/cpu/runtime/simd/reader.h"

namespace ascend_ragged::cpu::fold::SIMD_LEVEL {

template <typename Format, Fold fold>
struct Folding {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;

  static constexpr bool kAdds = fold != kMax && fold != kMin;
  static constexpr bool kHasPivots = fold >= kTies;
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

  // Writes `lanes` of each total from element `at` on, for a group of `rows` rows.
  template <int vectors>
  static SIMD_INLINE void finish(const Job& job, int64_t at, int lanes,
                                 const Reals (&totals)[vectors], int64_t rows) {
    const auto write = [&](auto format, auto result) INLINED {
      using To = decltype(format);
      UNROLLED for (int v = 0; v < vectors; ++v) {
        const int64_t first = at + v * kLanes<Real>;
        store_narrowed<To>(static_cast<typename To::Stored*>(job.out) + first,
                           result(first, totals[v]), lanes);
      }
    };
    const auto gradient = [&](int64_t first) INLINED {
      return load_widened<Format>(static_cast<const Stored*>(job.gradient) + first, lanes);
    };
    if (job.finish == Finish::kPiece) {
      write(NativeFormat<Real>{}, [](int64_t, Reals total) INLINED { return total; });
    } else if (fold == kTies || (fold == kExponentials && job.finish == Finish::kFactor)) {
      write(NativeFormat<Real>{},
            [&](int64_t i, Reals total) INLINED { return gradient(i) / total; });
    } else if (rows == 0) {
      write(Format{}, [](int64_t, Reals) INLINED {
        return broadcast<Real>(fold == kExponentials ? -__builtin_inf() : 0);
      });
    } else if (fold == kSum && job.finish != Finish::kTotal) {
      write(Format{}, [&](int64_t i, Reals total) INLINED {
        return (job.finish == Finish::kMean ? total : gradient(i)) / static_cast<Real>(rows);
      });
    } else {
      write(Format{}, [&](int64_t i, Reals total) INLINED {
        return fold == kExponentials ? log_sum(job, i, lanes, total) : total;
      });
    }
  }

 private:
  // As in SoftmaxRange, which says why most groups need no shift.
  __attribute__((noinline)) static Reals log_sum(const Job& job, int64_t at, int lanes,
                                                 Reals total) {
    const Reals log = log_of<Real>(total);
    if (job.finish == Finish::kShiftedLog) {
      const Reals found = load_widened<Format>(static_cast<const Stored*>(job.out) + at, lanes);
      const Reals maximum = Reader<Format>(job.pivots).at(at);
      return found == found ? found : maximum - maximum == 0 ? maximum + log : maximum;
    }
    const auto in_range = (total >= SoftmaxRange<Real>::kLeastTotal * kUnscale<Real>)&(
        total <= SoftmaxRange<Real>::kGreatestTotal * kUnscale<Real>);
    if (any_lane(~in_range & (lane_numbers<Real>() < lanes)))
      __atomic_store_n(&job.flags->left_nan, true, __ATOMIC_RELAXED);
    return in_range ? log : broadcast<Real>(__builtin_nan(""));
  }
};

}  // namespace ascend_ragged::cpu::fold::SIMD_LEVEL
