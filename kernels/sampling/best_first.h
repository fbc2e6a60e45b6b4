// Visits a row's logits from the best down. Where the row or a shortlist of it is in UB, that is
// ranked. Otherwise each step goes to the slice with the highest logit not yet visited.
#pragma once

#include "row_plan.h"
#include "shortlist.h"

namespace ascend_ragged::sampling {

class BestFirst {
 public:
  __aicore__ inline BestFirst(TPipe& pipe, const Arguments& args, Slices& slices,
                              Measures& measures, Records& records, Ranking& ranking)
      : args_(args),
        slices_(slices),
        measures_(measures),
        records_(records),
        ranking_(ranking),
        maxima_(ranking.buffer()),
        found_(scratch<float>(pipe, kBlockWords)) {}

  // At most `wanted` logits will be visited. `in_ub` says that the logits in hand include them.
  __aicore__ inline void start(int64_t row, const RowPlan& plan, int32_t wanted, bool in_ub) {
    row_ = row;
    ranks_ = in_ub || (is_short(wanted, false, args_.slices) &&
                       load_shortlist(slices_, ranking_, args_, plan.memory, row, wanted, false));
    if (ranks_) return ranking_.start(slices_.x(), slices_.count());
    order<HardEvent::MTE3_V>();
    vec::fill(maxima_, minus_infinity(), table_length());
    order<HardEvent::V_S>();
    records_.open(plan.memory.extents);
    for (int32_t i = 0; i < args_.slices; ++i) maxima_.SetValue(i, records_.word(i, 0));
    order<HardEvent::S_V>();
  }

  // Moves on to one or more logits of the same `value`. Returns their number, or 0 at the end.
  __aicore__ inline int32_t step() {
    if (ranks_) {
      const bool found = ranking_.take();
      value = ranking_.value;
      return found ? 1 : 0;
    }
    value = highest(maxima_, table_length());
    if (value == minus_infinity()) return 0;
    measures_.list_equal(maxima_, table_length(), value);
    order<HardEvent::V_S>();
    const int32_t slice = as<int32_t>(measures_.spare).GetValue(0);
    order<HardEvent::S_V>();
    slices_.advance(row_ * args_.slices + slice, -1);
    const int32_t count = slices_.count();
    vec::compare(measures_.mask, slices_.x(), AscendC::CMPMODE::LT, value, count);
    vec::select(measures_.weights, measures_.mask, slices_.x(), minus_infinity(), count);
    maxima_.SetValue(slice, highest(measures_.weights, count));
    order<HardEvent::S_V>();
    const int32_t equal = measures_.list_equal(slices_.x(), count, value);
    order<HardEvent::V_S>();
    return equal;
  }

  // Of the last step's i-th logit.
  __aicore__ inline int32_t token(int32_t i) const {
    return slices_.token_at(ranks_ ? ranking_.position : as<int32_t>(measures_.spare).GetValue(i));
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
  Ranking& ranking_;
  Ub<float> maxima_, found_;
  int64_t row_ = 0;
  bool ranks_ = false;
};

}  // namespace ascend_ragged::sampling
