// One row of statistics for a group that is seen a tile at a time: the sum of y * g for the
// gradient, and for the softmax a shift with the sum of exp(x - shift).
#pragma once

#include "group_reducer.h"

namespace ascend_ragged::group_softmax {

class RunningTotals {
 public:
  __aicore__ inline RunningTotals(TPipe& pipe, GroupReducer& reducer)
      : reducer_(reducer),
        shift_(scratch<float>(pipe, kMaxChunkColumns)),
        sum_(scratch<float>(pipe, kMaxChunkColumns)),
        recent_(scratch<float>(pipe, kMaxChunkColumns)),
        spare_(scratch<float>(pipe, kMaxChunkColumns)) {}

  __aicore__ inline void reset(int32_t pitch) {
    pitch_ = pitch;
    recent_tiles_ = 0;
    order<HardEvent::MTE3_V>();
    // A finite shift lets tiles of nothing but -inf add zero rather than NaN.
    vec::fill(shift_, vec::kLowestFloat, pitch);
    vec::fill(sum_, 0, pitch);
    vec::fill(recent_, 0, pitch);
  }

  // Raises the shift to cover `x`, and leaves exp(x - shift) in the reducer's values.
  __aicore__ inline void exponentiate(const Ub<float>& x, int32_t rows) {
    const Ub<float>& values = reducer_.values();
    vec::copy(values, x, rows * pitch_);
    // Whole-number shifts change seldom, so a slow ramp does not pile up rescaling errors.
    vec::cast(spare_, reducer_.reduce_all(Reduction::kMax, rows), AscendC::RoundMode::CAST_CEIL,
              pitch_);
    vec::max(spare_, spare_, shift_, pitch_);
    vec::sub(shift_, shift_, spare_, pitch_);
    vec::exp(shift_, shift_, pitch_);
    vec::mul(sum_, sum_, shift_, pitch_);
    vec::mul(recent_, recent_, shift_, pitch_);
    vec::copy(shift_, spare_, pitch_);
    vec::sub(values, x, reducer_.repeat_row(shift_, rows), rows * pitch_);
    vec::exp(values, values, rows * pitch_);
  }

  // Adds up the reducer's values. Summing in two levels keeps long groups accurate.
  __aicore__ inline void add_values(int32_t rows) {
    vec::add(recent_, recent_, reducer_.reduce_all(Reduction::kSum, rows), pitch_);
    if (++recent_tiles_ == 64) settle();
  }

  // To be called before the sum is read.
  __aicore__ inline void settle() {
    vec::add(sum_, sum_, recent_, pitch_);
    vec::fill(recent_, 0, pitch_);
    recent_tiles_ = 0;
  }

  __aicore__ inline const Ub<float>& shift() const { return shift_; }
  __aicore__ inline const Ub<float>& sum() const { return sum_; }

 private:
  GroupReducer& reducer_;
  Ub<float> shift_, sum_, recent_, spare_;
  int32_t pitch_ = 0, recent_tiles_ = 0;
};

}  // namespace ascend_ragged::group_softmax
