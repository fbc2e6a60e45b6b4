// Takes the values of a run in UB from the highest down, with ties to the lower position.
#pragma once

#include "arguments.h"

namespace ascend_ragged::sampling {

class Ranking {
 public:
  __aicore__ inline Ranking(TPipe& pipe, const Ub<float>& values)
      : values_(values),
        maxima_(scratch<float>(pipe, kRepeatWords)),
        pairs_(scratch<float>(pipe, 2 * kRepeatWords)),
        found_(scratch<float>(pipe, kBlockWords)) {}

  // Has room for a slice, and is not used otherwise between `start` and the last `take`.
  __aicore__ inline const Ub<float>& buffer() const { return values_; }

  // `count` is whole repeats. `x` may be the buffer itself.
  __aicore__ inline void start(const Ub<float>& x, int32_t count) {
    repeats_ = count / kRepeatWords;
    vec::add(values_, x, 0, count);  // This makes -0 tie with +0.
    survey(0, repeats_);
  }

  // Returns false when only -inf is left.
  __aicore__ inline bool take() {
    AscendC::WholeReduceMax(found_, maxima_, repeats_, 1, 1, 1, 8);
    order<HardEvent::V_S>();
    value = found_.GetValue(0);
    const int32_t repeat = as<int32_t>(found_).GetValue(1);
    position = repeat * kRepeatWords + as<int32_t>(pairs_).GetValue(2 * repeat + 1);
    values_.SetValue(position, minus_infinity());
    order<HardEvent::S_V>();
    survey(repeat, 1);
    return value > minus_infinity();
  }

  float value = 0;
  int32_t position = 0;

 private:
  // Finds each repeat's highest value, alone and paired with its lane.
  __aicore__ inline void survey(int32_t first, int32_t repeats) {
    const Ub<float> from = values_[first * kRepeatWords];
    AscendC::WholeReduceMax(maxima_[first], from, kRepeatWords, repeats, 1, 1, 8,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    AscendC::WholeReduceMax(pairs_[2 * first], from, kRepeatWords, repeats, 1, 1, 8);
    vec::barrier();
  }

  Ub<float> values_, maxima_, pairs_, found_;
  int32_t repeats_ = 0;
};

}  // namespace ascend_ragged::sampling
