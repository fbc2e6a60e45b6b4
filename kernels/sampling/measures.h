// Vector measurements of a run of logits, which is padded with -inf to whole repeats.
#pragma once

#include "arguments.h"

namespace ascend_ragged::device {

// Falling values. The last is -inf, so that what lies above it is everything.
struct Pivots {
  float at[kPivots];

  __aicore__ inline void space_by_value(float top, float bottom) {
    const float step = top / (kPivots - 1) - bottom / (kPivots - 1);
    for (int32_t j = 0; j < kPivots - 1; ++j)
      at[j] = larger(top - static_cast<float>(j + 1) * step, bottom);
    at[kPivots - 1] = minus_infinity();
  }

  // Evenly among the floats that lie between, which narrows any range to one value in nine rounds.
  __aicore__ inline void space_by_rank(float top, float bottom) {
    const int64_t high = rank_of(top), span = high - rank_of(bottom);
    for (int32_t j = 0; j < kPivots - 1; ++j) {
      const int32_t rank =
          static_cast<int32_t>(high - ceil_div<int64_t>((j + 1) * span, kPivots - 1));
      at[j] = from_bits(rank < 0 ? vec::kInt32Min - rank : rank);
    }
    at[kPivots - 1] = minus_infinity();
  }

  __aicore__ inline static int64_t rank_of(float value) {
    FloatBits both;
    both.value = value;
    return both.bits < 0 ? vec::kInt32Min - both.bits : both.bits;
  }
};

class Measures {
 public:
  __aicore__ inline Measures(TPipe& pipe, int32_t capacity)
      : weights(scratch<float>(pipe, capacity + kRepeatWords)),
        spare(scratch<float>(pipe, capacity)),
        mask(vec::new_mask(pipe, capacity)),
        other_mask(vec::new_mask(pipe, capacity)),
        lanes_(scratch<float>(pipe, kPivots * kRepeatWords)) {}

  __aicore__ inline void set_scale(float maximum, float temperature) {
    maximum_ = maximum;
    inverse_temperature_ = smaller(1 / temperature, -vec::kLowestFloat);
  }

  __aicore__ inline void weigh(const Ub<float>& x, int32_t count) {
    vec::add(weights, x, -maximum_, count);
    vec::mul(weights, weights, inverse_temperature_, count);
    vec::exp(weights, weights, count);
  }

  __aicore__ inline void weigh_equally(int32_t count) { vec::fill(weights, 1, count); }

  __aicore__ inline float weight_of(float logit) {
    vec::fill(spare, logit, kBlockWords);
    weigh(spare, kBlockWords);
    order<HardEvent::V_S>();
    const float weight = weights.GetValue(0);
    order<HardEvent::S_V>();
    return weight;
  }

  // to[j] = the weights of the logits above pivots[j].
  __aicore__ inline void sum_above(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                   const float* pivots, int32_t pivot_count) {
    vec::fill(lanes_, 0, pivot_count * kRepeatWords);
    for (int32_t j = 0; j < pivot_count; ++j) {
      vec::compare(mask, x, AscendC::CMPMODE::GT, pivots[j], count);
      vec::select(spare, mask, weights, 0, count);
      const Ub<float> lanes = lanes_[j * kRepeatWords];
      AscendC::Add(lanes, spare, lanes, kRepeatWords, static_cast<uint8_t>(count / kRepeatWords),
                   into_one_repeat());
      vec::barrier();
    }
    sum_repeats(to, lanes_, pivot_count);
  }

  __aicore__ inline void sum_repeats(const Ub<float>& to, const Ub<float>& from, int32_t repeats) {
    AscendC::WholeReduceSum(to, from, kRepeatWords, repeats, 1, 1, 8);
    vec::barrier();
  }

  // to[0] = the largest logit, NaN if there is one; to[1] = minus the smallest above -inf.
  __aicore__ inline void find_extent(const Ub<float>& to, const Ub<float>& x, int32_t count) {
    vec::compare(mask, x, AscendC::CMPMODE::GT, minus_infinity(), count);
    vec::mul(spare, x, -1, count);
    vec::select(spare, mask, spare, minus_infinity(), count);
    vec::fill(lanes_, minus_infinity(), 2 * kRepeatWords);
    for (int32_t side = 0; side < 2; ++side) {
      const Ub<float> lanes = lanes_[side * kRepeatWords];
      AscendC::Max(lanes, side == 0 ? x : spare, lanes, kRepeatWords,
                   static_cast<uint8_t>(count / kRepeatWords), into_one_repeat());
    }
    vec::barrier();
    AscendC::WholeReduceMax(to, lanes_, kRepeatWords, 2, 1, 1, 8,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    vec::barrier();
  }

  // Packs the logits in a bracket, pads them like any run, and returns their number.
  __aicore__ inline int32_t collect(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                    const Bracket& bracket) {
    vec::compare(mask, x, AscendC::CMPMODE::GT, bracket.low, count);
    vec::compare(other_mask, x, AscendC::CMPMODE::LE, bracket.high, count);
    vec::bit_and(mask, mask, other_mask, vec::mask_words(count));
    const int32_t kept = vec::compress(spare, x, mask, count);
    // What GatherMask leaves beyond its last element is not specified.
    if (kept > 0) {
      vec::fill(to[round_up(kept, kRepeatWords) - kRepeatWords], minus_infinity(), kRepeatWords);
      vec::copy(to, spare, kept);
    }
    return kept;
  }

  Ub<float> weights, spare;
  vec::Mask mask, other_mask;

 private:
  __aicore__ inline static AscendC::BinaryRepeatParams into_one_repeat() {
    return AscendC::BinaryRepeatParams(1, 1, 1, 0, 8, 0);
  }

  Ub<float> lanes_;
  float maximum_ = 0, inverse_temperature_ = 1;
};

// Of cumulative sums, the first that brings `base` up to `target`. Where rounding leaves the target
// out of reach, the first that holds everything. Either way something lies above that pivot and not
// above the one before.
__aicore__ inline int32_t first_reaching(const float* sums, float base, float target) {
  int32_t j = 0;
  while (sums[j] < sums[kPivots - 1] && (sums[j] == 0 || base + sums[j] < target)) ++j;
  return j;
}

}  // namespace ascend_ragged::device
