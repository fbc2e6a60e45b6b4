// Finds a cut by partitioning round pivots, in time linear in the list.
#pragma once

#include "csrc/cpu/sampling/simd/masses.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {

// The median of a few evenly spaced values.
template <typename Real>
Real likely_median(List<Real> list) {
  constexpr int kMostProbes = 15;
  const int count = list.size > 512 ? kMostProbes : 3;
  Real probes[kMostProbes];
  for (int i = 0; i < count; ++i) {
    Real probe = list.values[list.size * (2 * i + 1) / (2 * count)];
    for (int j = 0; j < i; ++j) {
      const Real lower = lesser(probes[j], probe);
      probe = greater(probes[j], probe);
      probes[j] = lower;
    }
    probes[i] = probe;
  }
  return probes[count / 2];
}

// The number with as many representable numbers between it and `low` as between it and `high`.
template <typename Real>
Real halfway_in_bits(Real low, Real high) {
  using Bits = typename SoftmaxRange<Real>::Bits;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  const auto rank_of = [](Real x) {
    const Bits bits = bit_cast<Bits>(x);
    return bits & kSign ? ~bits : bits | kSign;
  };
  const Bits rank = rank_of(low) + (rank_of(high) - rank_of(low)) / 2;
  return bit_cast<Real>(rank & kSign ? rank ^ kSign : ~rank);
}

// The cut that keeps the fewest best logits whose mass reaches `target`, which is positive; or all
// of them. `spare` and `other` are overwritten, and neither is the list's own memory.
template <typename Real, typename Masses>
Cut<Real> select_cut(List<Real> list, const Masses& masses, double target, Real* spare,
                     Real* other) {
  // The undecided logits are those of `list` strictly between these two.
  Real low = kMasked<Real>, high = -kMasked<Real>;
  bool stalled = false;
  while (list.size > 0) {
    // A round that drops little is followed by one that halves the range. That can happen only
    // once for each bit, so no order of the row makes this quadratic.
    const Real pivot = stalled ? halfway_in_bits(low, high) : likely_median(list);
    const int64_t size = list.size;
    const auto above = copy_if(list, spare, [=](Vector<Real> x) { return x > pivot; });
    const double mass_above = masses.total(above);
    if (mass_above >= target) {
      low = pivot;
      list = above;
    } else {
      if (pivot == kMasked<Real>) break;
      target -= mass_above;
      const int64_t ties = count_equal(list, pivot);
      const double each = ties > 0 ? masses.of(pivot) : 0;
      if (ties * each >= target) {
        const auto needed = static_cast<int64_t>(__builtin_ceil(target / each));
        return {pivot, greater<int64_t>(lesser(needed, ties), 1)};
      }
      target -= ties * each;
      high = pivot;
      list = copy_if(list, spare, [=](Vector<Real> x) { return (x < pivot) & (x > low); });
    }
    stalled = !stalled && list.size > size - size / 8;
    Real* const filled = spare;
    spare = other;
    other = filled;
  }
  return {low, 0};
}

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
