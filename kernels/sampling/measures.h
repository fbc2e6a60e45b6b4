// Vector measurements of a run of logits, which is padded with -inf to whole repeats.
#pragma once

#include "pivots.h"

namespace ascend_ragged::sampling {

class Measures {
 public:
  __aicore__ inline explicit Measures(TPipe& pipe)
      : weights(vec::zeros<float>(pipe, kMaxSlice + kRepeatWords)),
        spare(vec::zeros<float>(pipe, kMaxSlice + kRepeatWords)),
        mask(vec::new_mask(pipe, kMaxSlice)),
        other_mask(vec::new_mask(pipe, kMaxSlice)),
        lanes_(scratch<float>(pipe, 2 * kRepeatWords)) {}

  __aicore__ inline void set_scale(float maximum, float temperature) {
    maximum_ = maximum;
    inverse_temperature_ = smaller(1 / temperature, -vec::kLowestFloat);
  }

  __aicore__ inline void weigh(const Ub<float>& x, int32_t count) {
    vec::add(weights, x, -maximum_, count);
    vec::mul(weights, weights, inverse_temperature_, count);
    vec::exp(weights, weights, count);
  }

  __aicore__ inline float weight_of(float logit) {
    vec::fill(spare, logit, kBlockWords);
    weigh(spare, kBlockWords);
    float weight;
    read_floats(&weight, weights, 1);
    return weight;
  }

  // to[0] = the weights of the logits above `pivot`.
  __aicore__ inline void sum_above(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                   float pivot) {
    vec::fill(lanes_, 0, kRepeatWords);
    vec::compare(mask, x, AscendC::CMPMODE::GT, pivot, count);
    vec::select(spare, mask, weights, 0, count);
    add_repeats(lanes_, spare, count);
    vec::barrier();
    sum_repeats(to, lanes_, 1);
  }

  // Adds whole repeats into one, with no barrier.
  __aicore__ inline static void add_repeats(const Ub<float>& to, const Ub<float>& from,
                                            int32_t count) {
    AscendC::Add(to, from, to, kRepeatWords, static_cast<uint8_t>(count / kRepeatWords),
                 into_one_repeat());
  }

  __aicore__ inline void sum_repeats(const Ub<float>& to, const Ub<float>& from, int32_t repeats) {
    AscendC::WholeReduceSum(to, from, kRepeatWords, repeats, 1, 1, 8);
    vec::barrier();
  }

  // to[0] = the largest logit, NaN if there is one; to[1] = minus the smallest above -inf.
  // With `negated_too`, to[2] and to[3] become minus those.
  __aicore__ inline void find_extent(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                     bool negated_too = false) {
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
    if (negated_too) {
      AscendC::Muls(spare, lanes_, -1.0f, 2 * kRepeatWords);
      vec::barrier();
      AscendC::WholeReduceMin(to[2], spare, kRepeatWords, 2, 1, 1, 8,
                              AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    }
    vec::barrier();
  }

  // Packs the logits in a bracket, pads them like any run, and returns their number.
  __aicore__ inline int32_t collect(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                    const Bracket& bracket) {
    vec::compare(mask, x, AscendC::CMPMODE::GT, bracket.low, count);
    vec::compare(other_mask, x, AscendC::CMPMODE::LE, bracket.high, count);
    vec::bit_and(mask, mask, other_mask, vec::mask_words(count));
    const int32_t kept = vec::compress(spare, x, mask, count);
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

}  // namespace ascend_ragged::sampling
