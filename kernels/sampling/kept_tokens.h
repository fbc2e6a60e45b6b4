// Applies a row's cut to the slice in hand.
#pragma once

#include "row_plan.h"
#include "slices.h"

namespace ascend_ragged::sampling {

// The words of a slice's tally.
enum Tally { kMassAbove, kTies, kRawMass };

class KeptTokens {
 public:
  __aicore__ inline KeptTokens(const Arguments& args, const RowPlan& row, const Slices& slices,
                               Measures& measures, Records& records)
      : args_(args), row_(row), slices_(slices), measures_(measures), records_(records) {}

  __aicore__ inline void tally(const Ub<float>& record) {
    vec::fill(record, 0, kBlockWords);
    if (row_.cut.ties > 0) {
      measures_.count_equal(record[kTies], slices_.x(), slices_.count(), row_.cut.value);
    }
    if (args_.draws && !row_.has_shortlist()) {
      measures_.weigh(slices_.x(), slices_.count());
      measures_.sum_above(record, slices_.x(), slices_.count(), row_.cut.value);
    }
    if (args_.raw)
      measures_.sum_raw_weights(record[kRawMass], slices_.x(), slices_.count(), row_.best());
  }

  // Comes before a row's first `tie_quota`.
  __aicore__ inline void open_tallies() {
    records_.open(row_.memory.tallies);
    counted_slices_ = counted_ties_ = 0;
  }

  // How many of a slice's ties are kept. Cheap for slices in rising order.
  __aicore__ inline int32_t tie_quota(int32_t slice) {
    if (row_.cut.ties == 0 || row_.in_ub) return row_.cut.ties;
    if (slice < counted_slices_) counted_slices_ = counted_ties_ = 0;
    for (; counted_slices_ < slice; ++counted_slices_) {
      counted_ties_ += static_cast<int32_t>(records_.word(counted_slices_, kTies));
    }
    return smaller(larger(row_.cut.ties - counted_ties_, 0),
                   static_cast<int32_t>(records_.word(slice, kTies)));
  }

  // Leaves the kept tokens' weights in the measures, and 0 for the others.
  __aicore__ inline void weigh(int32_t slice) {
    measures_.weigh(slices_.x(), slices_.count());
    if (!row_.selects()) return;
    mark_kept(tie_quota(slice));
    vec::select(measures_.weights, measures_.mask, measures_.weights, 0, slices_.count());
  }

  __aicore__ inline void filter(const Ub<uint8_t>& raw, int32_t slice) {
    const int32_t length = args_.length_of(slice);
    const Ub<float> result = result_place(raw, args_.type, measures_.spare);
    if (row_.has_answer) {
      mark_kept(tie_quota(slice));
      vec::select(result, measures_.mask, slices_.x(), minus_infinity(), length);
      if (row_.settings.divisor != 1) divide(result, length);
    } else {
      vec::fill(as<int32_t>(result), row_.poisoned ? vec::kNanBits : vec::kMinusInfinityBits,
                length);
    }
    narrow(raw, args_.type, result, length);
  }

 private:
  // Moving the best logit to 0 leaves the softmax alone. That is done where the quotient would
  // overflow, and in the half types, which would round the differences between quotients away.
  __aicore__ inline void divide(const Ub<float>& x, int32_t count) {
    const float divisor = row_.settings.divisor, top = row_.best() / divisor;
    if (args_.type != FloatType::kFloat32 || larger(top, -top) > -vec::kLowestFloat) {
      vec::add(x, x, -row_.best(), count);
    }
    const bool tiny = divisor < 1 / kHuge;  // The 950's Div takes a subnormal number for 0.
    if (tiny) vec::mul(x, x, kHuge, count);
    vec::fill(measures_.weights, tiny ? divisor * kHuge : divisor, count);
    vec::div(x, x, measures_.weights, count);
  }

  // Lists in `spare` the positions of the slice's ties with the cut, and returns their number.
  __aicore__ inline int32_t list_ties() {
    if (row_.cut.ties == 0) return 0;
    return measures_.list_equal(slices_.x(), slices_.count(), row_.cut.value);
  }

  // Leaves in `mask` the tokens of the slice that the cut keeps.
  __aicore__ inline void mark_kept(int32_t quota) {
    const int32_t count = slices_.count();
    const float cut = row_.cut.value;
    if (quota == 0 || quota >= list_ties()) {
      vec::compare(measures_.mask, slices_.x(),
                   quota == 0 ? AscendC::CMPMODE::GT : AscendC::CMPMODE::GE, cut, count);
      return;
    }
    order<HardEvent::V_S>();
    const int32_t through = as<int32_t>(measures_.spare).GetValue(quota - 1) + 1;
    order<HardEvent::S_V>();
    // Up to the last tie kept, logits are raised clear of the cut if they reach it.
    vec::copy(measures_.spare, slices_.x(), count);
    vec::compare(measures_.mask, slices_.x(), AscendC::CMPMODE::LT, cut, count);
    vec::select(measures_.spare, measures_.mask, slices_.x(), -minus_infinity(), through);
    vec::compare(measures_.mask, measures_.spare, AscendC::CMPMODE::GT, cut, count);
  }

  const Arguments& args_;
  const RowPlan& row_;
  const Slices& slices_;
  Measures& measures_;
  Records& records_;
  int32_t counted_slices_ = 0, counted_ties_ = 0;
};

}  // namespace ascend_ragged::sampling
