// Visits a row's logits from the best down. Each step goes to the slice with the highest logit not
// yet visited, so a few steps cost little, however long the row is.
#pragma once

#include "row_plan.h"
#include "slices.h"

namespace ascend_ragged::sampling {

class BestFirst {
 public:
  // `maxima` has room for a slice, and is not used otherwise between `start` and the last step.
  __aicore__ inline BestFirst(TPipe& pipe, const Arguments& args, Slices& slices,
                              Measures& measures, Records& records, const Ub<float>& maxima)
      : args_(args),
        slices_(slices),
        measures_(measures),
        records_(records),
        maxima_(maxima),
        found_(scratch<float>(pipe, kBlockWords)) {}

  __aicore__ inline void start(int64_t row, const RowPlan& plan) {
    row_ = row;
    order<HardEvent::MTE3_V>();
    vec::fill(maxima_, minus_infinity(), table_length());
    order<HardEvent::V_S>();
    if (args_.slices > 1) records_.open(plan.memory.extents);
    for (int32_t i = 0; i < args_.slices; ++i) {
      maxima_.SetValue(i, args_.slices > 1 ? records_.word(i, 0) : plan.best());
    }
    order<HardEvent::S_V>();
  }

  // Moves on to one slice's logits of the next value. Returns their number, or 0 at the end. Their
  // positions are then in the measures' spare buffer.
  __aicore__ inline int32_t step() {
    value = highest(maxima_, table_length());
    if (value == minus_infinity()) return 0;
    measures_.list_equal(maxima_, table_length(), value);
    order<HardEvent::V_S>();
    slice = as<int32_t>(measures_.spare).GetValue(0);
    order<HardEvent::S_V>();
    if (args_.slices > 1) slices_.advance(row_ * args_.slices + slice, -1);
    const int32_t count = slices_.count();
    vec::compare(measures_.mask, slices_.x(), AscendC::CMPMODE::LT, value, count);
    vec::select(measures_.weights, measures_.mask, slices_.x(), minus_infinity(), count);
    maxima_.SetValue(slice, highest(measures_.weights, count));
    order<HardEvent::S_V>();
    return measures_.list_equal(slices_.x(), count, value);
  }

  // Loosens `cut` until it keeps `least` logits.
  __aicore__ inline void keep_at_least(int32_t least, Cut& cut) {
    Cut visited = {-minus_infinity(), 0};
    for (int32_t left = least; left > 0;) {
      const int32_t count = smaller(step(), left);
      visited = {value, count + (value == visited.value ? visited.ties : 0)};
      if (count == 0) break;
      left -= count;
    }
    if (visited.value == minus_infinity()) visited.ties = 0;
    if (cut.keeps_less_than(visited)) cut = visited;
  }

  float value = 0;
  int32_t slice = 0;

 private:
  __aicore__ inline int32_t table_length() const { return round_up(args_.slices, kRepeatWords); }

  __aicore__ inline float highest(const Ub<float>& x, int32_t count) {
    float result;
    measures_.find_extent(found_, x, count);
    read_floats(&result, found_, 1);
    return result;
  }

  const Arguments& args_;
  Slices& slices_;
  Measures& measures_;
  Records& records_;
  Ub<float> maxima_, found_;
  int64_t row_ = 0;
};

}  // namespace ascend_ragged::sampling
