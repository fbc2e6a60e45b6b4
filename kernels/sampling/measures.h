// Vector measurements of a run of logits, which is padded with -inf to whole repeats.
#pragma once

#include "pivots.h"

namespace ascend_ragged::sampling {

constexpr float kHuge = 18446744073709551616.0f, kLogOfHuge = 44.3614196f;  // 2^64
constexpr int32_t kSampled = 16;  // A sample holds one logit in so many.

class Measures {
 public:
  __aicore__ inline Measures(TPipe& pipe, int32_t slice_length)
      : weights(vec::zeros<float>(pipe, kMaxSlice + kRepeatWords)),
        spare(vec::zeros<float>(pipe, kMaxSlice + kRepeatWords)),
        mask(vec::new_mask(pipe, kMaxSlice)),
        other_mask_(vec::new_mask(pipe, kMaxSlice)),
        iota_(vec::new_iota(pipe, slice_length)),
        lanes_(scratch<float>(pipe, 2 * kRepeatWords)) {}

  // At a huge temperature, logits whose difference overflows still have mass, so they shrink first.
  // The inverse of a tiny one would overflow, so it comes in two factors.
  __aicore__ inline void set_scale(float maximum, float temperature) {
    shrink_ = temperature > kHuge ? 1 / kHuge : 1;
    boost_ = temperature < 1 / kHuge ? kHuge : 1;
    maximum_ = maximum * shrink_;
    divisor_ = temperature * shrink_ * boost_;
    inverse_ = 1 / divisor_;
  }

  // Leaves in `weights` each logit's distance below the maximum, over the temperature.
  __aicore__ inline void scale(const Ub<float>& x, int32_t count) {
    if (shrink_ != 1) vec::mul(weights, x, shrink_, count);
    vec::add(weights, shrink_ != 1 ? weights : x, -maximum_, count);
    if (boost_ != 1) vec::mul(weights, weights, boost_, count);
    if (inverse_ != 1) vec::mul(weights, weights, inverse_, count);
  }

  __aicore__ inline void weigh(const Ub<float>& x, int32_t count) {
    scale(x, count);
    vec::exp(weights, weights, count);
  }

  __aicore__ inline float log_of(float value) {
    vec::fill(spare, value, kBlockWords);
    vec::log(spare, spare, kBlockWords);
    read_floats(&value, spare, 1);
    return value;
  }

  // Keeps the logits of at least this weight.
  __aicore__ inline Cut cut_at_weight(float weight) {
    const bool tiny = weight < 1 / kHuge;  // The 950's Ln takes a subnormal number for 0.
    const float gap = (log_of(tiny ? weight * kHuge : weight) - (tiny ? kLogOfHuge : 0)) * divisor_;
    const float bound = (maximum_ + gap / boost_) / shrink_;
    const bool rounded_down = (bound * shrink_ - maximum_) * boost_ < gap;
    return {bound, rounded_down ? 0 : Cut::kAllTies};
  }

  __aicore__ inline float weight_of(float logit) {
    vec::fill(spare, logit, kBlockWords);
    weigh(spare, kBlockWords);
    float weight;
    read_floats(&weight, weights, 1);
    return weight;
  }

  __aicore__ inline void weights_of(float* to, const Pivots& pivots) {
    order<HardEvent::V_S>();
    for (int32_t j = 0; j < kPivots; ++j) spare.SetValue(j, pivots.at[j]);
    order<HardEvent::S_V>();
    weigh(spare, kPivots);
    read_floats(to, weights, kPivots);
  }

  // Copies the first block in every kSampled, pads them like any run, and returns that length.
  __aicore__ inline static int32_t take_sample(const Ub<float>& to, const Ub<float>& x,
                                               int32_t count) {
    const int32_t blocks = ceil_div(count, kSampled * kBlockWords);
    const int32_t padded = round_up(blocks * kBlockWords, kRepeatWords);
    vec::fill(to, minus_infinity(), padded);
    AscendC::Adds(to, x, 0.0f, kBlockWords, static_cast<uint8_t>(blocks),
                  AscendC::UnaryRepeatParams(1, 1, 1, kSampled));
    vec::barrier();
    return padded;
  }

  // to[0] = the weights of the logits above `pivot`.
  __aicore__ inline void sum_above(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                   float pivot) {
    vec::fill(lanes_, 0, kRepeatWords);
    const bool all = pivot == minus_infinity();
    if (!all) {
      vec::compare(mask, x, AscendC::CMPMODE::GT, pivot, count);
      vec::select(spare, mask, weights, 0, count);
    }
    add_repeats(lanes_, all ? weights : spare, count);
    vec::barrier();
    sum_repeats(to, lanes_, 1);
  }

  // to[0] = the number of logits that equal `value`. Summing ones is quicker than packing.
  __aicore__ inline void count_equal(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                     float value) {
    AscendC::Duplicate(lanes_, 0.0f, kRepeatWords);
    AscendC::Duplicate(spare, 1.0f, count);
    vec::compare(mask, x, AscendC::CMPMODE::EQ, value, count);
    vec::select(spare, mask, spare, 0, count);
    add_repeats(lanes_, spare, count);
    vec::barrier();
    sum_repeats(to, lanes_, 1);
  }

  // to[0] = the weights of all the logits at a temperature of 1.
  __aicore__ inline void sum_raw_weights(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                         float maximum) {
    vec::fill(lanes_, 0, kRepeatWords);
    vec::add(weights, x, -maximum, count);
    vec::exp(weights, weights, count);
    add_repeats(lanes_, weights, count);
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

  // Writes a repeat of leaders: the highest logit of each repeat, and then -inf. Returns the extent
  // as `find_extent` gives it, in a third of the time unless a logit is -inf.
  __aicore__ inline void survey(const Ub<float>& leaders, float* extent, const Ub<float>& x,
                                int32_t count) {
    const auto repeats = static_cast<uint8_t>(count / kRepeatWords);
    const Ub<float> found = lanes_[kRepeatWords];
    AscendC::Duplicate(lanes_, -minus_infinity(), kRepeatWords);
    vec::fill(spare, minus_infinity(), kMaxSlice / kBlockWords);
    AscendC::Min(lanes_, x, lanes_, kRepeatWords, repeats, into_one_repeat());
    AscendC::BlockReduceMax(spare, x, repeats, kRepeatWords, 1, 1, 8);
    vec::barrier();
    AscendC::BlockReduceMax(leaders, spare, kBlockWords, kRepeatWords, 1, 1, 8);
    vec::barrier();
    AscendC::WholeReduceMax(found, leaders, kRepeatWords, 1, 1, 1, 8,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    AscendC::WholeReduceMin(found[1], lanes_, kRepeatWords, 1, 1, 1, 8,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    vec::barrier();
    read_floats(extent, found, 2);
    extent[1] = -extent[1];
    if (extent[1] <= -vec::kLowestFloat) return;
    find_extent(weights, x, count);
    read_floats(extent, weights, 2);
  }

  // Lists in `spare` the positions that hold `value`, and returns their number.
  __aicore__ inline int32_t list_equal(const Ub<float>& x, int32_t count, float value) {
    vec::compare(mask, x, AscendC::CMPMODE::EQ, value, count);
    return vec::compress(as<int32_t>(spare), iota_, mask, count);
  }

  // Packs the logits in a bracket, pads them like any run, and returns their number.
  __aicore__ inline int32_t collect(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                    const Bracket& bracket) {
    vec::compare(mask, x, AscendC::CMPMODE::GT, bracket.low, count);
    vec::compare(other_mask_, x, AscendC::CMPMODE::LE, bracket.high, count);
    vec::bit_and(mask, mask, other_mask_, vec::mask_words(count));
    const int32_t kept = vec::compress(spare, x, mask, count);
    if (kept > 0) {
      vec::fill(to[round_up(kept, kRepeatWords) - kRepeatWords], minus_infinity(), kRepeatWords);
      vec::copy(to, spare, kept);
    }
    return kept;
  }

  Ub<float> weights, spare;
  vec::Mask mask;

 private:
  __aicore__ inline static AscendC::BinaryRepeatParams into_one_repeat() {
    return AscendC::BinaryRepeatParams(1, 1, 1, 0, 8, 0);
  }

  vec::Mask other_mask_;
  Ub<int32_t> iota_;
  Ub<float> lanes_;
  float maximum_ = 0, shrink_ = 1, boost_ = 1, divisor_ = 1, inverse_ = 1;
};

}  // namespace ascend_ragged::sampling
