// The log-probabilities of a row's drawn token and of its best ones, straight after the draw.
#pragma once

#include "best_first.h"
#include "draw.h"

namespace ascend_ragged::sampling {

class Logprobs {
 public:
  __aicore__ inline Logprobs(TPipe& pipe, const Arguments& args, const RowPlan& row,
                             const Slices& slices, Measures& measures, Records& records,
                             BestFirst& best_first)
      : args_(args),
        row_(row),
        slices_(slices),
        measures_(measures),
        records_(records),
        best_first_(best_first),
        drawn_at_(round_up(args.top_n, kBlockWords)),
        values_(scratch<float>(pipe, drawn_at_ + kBlockWords)),
        tokens_(scratch<int64_t>(pipe, drawn_at_ + 1)) {}

  __aicore__ inline void write(int64_t row, int64_t token, const Draw& draw) {
    const int32_t count = drawn_at_ + kBlockWords;
    order<HardEvent::MTE3_V>();
    vec::fill(as<int32_t>(values_), token < 0 ? vec::kNanBits : vec::kMinusInfinityBits, count);
    if (token >= 0) {
      const float log_total = measures_.log_of(args_.raw ? raw_total() : draw.total);
      if (args_.top_n > 0) list_best(row);
      values_.SetValue(drawn_at_, draw.logit);
      order<HardEvent::S_V>();
      if (args_.raw) measures_.set_scale(row_.best(), 1);
      measures_.scale(values_, count);
      vec::add(values_, measures_.weights, -log_total, count);
      vec::min(values_, values_, 0, count);  // Rounding must not lift them above 0.
    }
    order<HardEvent::V_S>();
    for (int32_t i = 0; i < args_.top_n; ++i) {
      if (!(values_.GetValue(i) > minus_infinity())) tokens_.SetValue(i, -1);
    }
    order<HardEvent::S_V>();
    order<HardEvent::V_MTE3>();
    store_from_scalar(global<float>(args_.logprobs)[row], values_[drawn_at_], 1);
    if (args_.top_n == 0) return;
    store(global<float>(args_.top_logprobs)[row * args_.top_n], values_, args_.top_n);
    store_from_scalar(global<int32_t>(args_.top_tokens)[2 * row * args_.top_n],
                      as<int32_t>(tokens_), 2 * args_.top_n);
  }

 private:
  __aicore__ inline float raw_total() {
    MassWalk walk(MassWalk::kNever);
    if (args_.slices == 1) {
      measures_.sum_raw_weights(measures_.spare, slices_.x(), slices_.count(), row_.best());
      read_floats(&walk.total, measures_.spare, 1);
      return walk.total;
    }
    records_.open(row_.memory.tallies);
    for (int32_t slice = 0; slice < args_.slices; ++slice)
      walk.visit(slice, records_.word(slice, kRawMass));
    return walk.total;
  }

  // Leaves their logits among the values.
  __aicore__ inline void list_best(int64_t row) {
    Cut cut = args_.raw ? Cut{minus_infinity(), 0} : row_.cut;
    order<HardEvent::V_S>();
    best_first_.start(row, row_, args_.top_n, row_.in_ub && (args_.slices == 1 || !args_.raw));
    for (int32_t listed = 0; listed < args_.top_n;) {
      int32_t count = smaller(best_first_.step(), args_.top_n - listed);
      if (best_first_.value <= cut.value) {
        count = best_first_.value < cut.value ? 0 : smaller(count, cut.ties);
        cut.ties -= count;
      }
      if (count == 0) return;
      for (int32_t i = 0; i < count; ++i, ++listed) {
        values_.SetValue(listed, best_first_.value);
        tokens_.SetValue(listed, best_first_.token(i));
      }
      order<HardEvent::S_V>();
    }
  }

  const Arguments& args_;
  const RowPlan& row_;
  const Slices& slices_;
  Measures& measures_;
  Records& records_;
  BestFirst& best_first_;
  int32_t drawn_at_;  // Among the values, after those of the best tokens.
  Ub<float> values_;
  Ub<int64_t> tokens_;
};

}  // namespace ascend_ragged::sampling
