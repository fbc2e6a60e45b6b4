// What a token counts for: 1 in top-k, and its unnormalised probability in top-p and in the draw.
#pragma once

#include "csrc/cpu/runtime/simd/exp.h"
#include "csrc/cpu/sampling/simd/lists.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {

template <typename Real>
struct UnitMasses {
  SIMD_INLINE double of(Real) const { return 1; }
  // The list holds no masked logit.
  SIMD_INLINE double total(List<Real> list) const { return list.size; }
};

// Masses are computed again whenever they are needed: stored, they would push the row out of L2.
template <typename Real>
class SoftmaxMasses {
 public:
  SoftmaxMasses(Real best, float temperature)
      : shrink_(temperature > 0x1p64f ? 0x1p-32f : 1),
        shift_(-best * shrink_),
        boost_(temperature < 0x1p-64f ? 0x1p64f : 1),
        inverse_(1 / (temperature * shrink_ * boost_)) {}

  double of(Real logit) const {
    Vector<Real> x[1] = {broadcast(logit)};
    weigh(x);
    return x[0][0];
  }

  double total(List<Real> list) const {
    double sum = 0;
    for (int64_t begin = 0; begin < list.size; begin += kBlock) sum += block_total(list, begin);
    return sum;
  }

  // The first position whose running mass exceeds `uniform` times the total, or else the last with
  // any mass. `totals` has room for a number for each block, and `sum` gets the total.
  int64_t draw(List<Real> list, float uniform, Real* totals, double& sum) const {
    if (list.size <= kLanes<Real>) return draw_among_few(list, uniform, sum);
    const int64_t blocks = (list.size + kBlock - 1) / kBlock;
    sum = 0;
    for (int64_t i = 0; i < blocks; ++i) sum += totals[i] = block_total(list, i * kBlock);
    double rest = uniform < 1 ? static_cast<Real>(uniform * sum) : __builtin_inf();
    const int64_t begin = walk(totals, blocks, rest) * kBlock;

    const List<Real> block = list.part(begin, begin + kBlock);
    Real masses[kBlock];
    for (int64_t i = 0; i < block.size; i += kLanes<Real>) {
      Vector<Real> x[1] = {block.vector_at(i)};
      weigh(x);
      store(masses + i, x[0]);
    }
    return begin + walk(masses, block.size, rest);
  }

 private:
  // Few enough additions in a row that a block's total is good to 1e-6 in float32.
  static constexpr int kInStep = 4, kStep = kInStep * kLanes<Real>, kBlock = 8 * kStep;
  // Below this, an unscaled exponential rounds to 0.
  static constexpr Real kUnderflow = sizeof(Real) == 4 ? -103.972 : -745.133;

  // Stops at the first mass above `rest`, or else at the last that is not 0, and takes those
  // before it off `rest`.
  static int64_t walk(const Real* masses, int64_t count, double& rest) {
    while (count > 1 && masses[count - 1] == 0) --count;
    int64_t i = 0;
    for (; i < count - 1 && masses[i] <= rest; ++i) rest -= masses[i];
    return i;
  }

  SIMD_INLINE int64_t draw_among_few(List<Real> list, float uniform, double& sum) const {
    Vector<Real> x[1] = {list.vector_at(0)};
    weigh(x);
    Real masses[kLanes<Real>];
    store(masses, x[0]);
    sum = 0;
    for (int64_t i = 0; i < list.size; ++i) sum += masses[i];
    // Without a branch, which a random number would often mispredict.
    const double target = uniform < 1 ? static_cast<Real>(uniform * sum) : __builtin_inf();
    double running = 0;
    int64_t chosen = 0;
    for (int64_t i = 0; i < list.size; running += masses[i++]) {
      chosen += ((running <= target) & (masses[i] > 0)) * (i - chosen);
    }
    return chosen;
  }

  template <int count>
  SIMD_INLINE void weigh(Vector<Real> (&x)[count]) const {
    for (int i = 0; i < count; ++i) {
      x[i] = fma(x[i], broadcast(shrink_), broadcast(shift_)) * boost_ * inverse_;
      x[i] = x[i] < kUnderflow ? broadcast(kMasked<Real>) : x[i];
    }
    scaled_exp<Real>(x);
  }

  SIMD_INLINE Real block_total(List<Real> list, int64_t begin) const {
    Vector<Real> sum{};
    for (int64_t at = begin; at < lesser(begin + kBlock, list.size); at += kStep) {
      Vector<Real> x[kInStep];
      if (at + kStep <= list.size) {
        for (int i = 0; i < kInStep; ++i) {
          x[i] = load<Vector<Real>>(list.values + at + i * kLanes<Real>);
        }
      } else {
        for (int i = 0; i < kInStep; ++i) x[i] = list.vector_at(at + i * kLanes<Real>);
      }
      weigh(x);
      sum += (x[0] + x[1]) + (x[2] + x[3]);
    }
    return fold_lanes<Sum, Real, 1>(sum)[0];
  }

  // At a huge temperature, logits whose difference overflows still have mass, so all is shrunk.
  // The inverse of a tiny one would overflow, so it comes in two factors.
  Real shrink_, shift_, boost_, inverse_;
};

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
