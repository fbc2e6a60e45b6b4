// Draws a row's token. The walk descends from slices to repeats to tokens.
#pragma once

#include "kept_tokens.h"
#include "mass_walk.h"

namespace ascend_ragged::sampling {

class Draw {
 public:
  __aicore__ inline Draw(const Arguments& args, const RowPlan& row, Slices& slices,
                         Measures& measures, Records& records, KeptTokens& kept)
      : args_(args),
        row_(row),
        slices_(slices),
        measures_(measures),
        records_(records),
        kept_(kept) {}

  __aicore__ inline int64_t token(int64_t row) {
    const float u = global<float>(args_.uniform).GetValue(row);
    if (!(row_.has_answer && u >= 0 && u <= 1)) return -1;
    int32_t slice = 0;
    float target = MassWalk::kNever;
    if (!row_.in_ub) {
      const float tie_weight = row_.cut.ties > 0 ? measures_.weight_of(row_.cut.value) : 0;
      total = walk_slices(MassWalk::kNever, tie_weight).total;
      if (u < 1) target = u * total;
      const MassWalk walk = walk_slices(target, tie_weight);
      slice = walk.chosen;
      target = walk.rest;
      slices_.advance(row * args_.slices + slice, -1);
    }
    const int32_t repeats = slices_.count() / kRepeatWords;
    kept_.weigh(slice);
    measures_.sum_repeats(measures_.spare, measures_.weights, repeats);
    order<HardEvent::V_S>();
    if (row_.in_ub) {
      total = walk_values(MassWalk::kNever, measures_.spare, repeats).total;
      if (u < 1) target = u * total;
    }
    const MassWalk repeat = walk_values(target, measures_.spare, repeats);
    const int32_t first = repeat.chosen * kRepeatWords;
    const MassWalk lane = walk_values(repeat.rest, measures_.weights[first], kRepeatWords);
    logit = slices_.x().GetValue(first + lane.chosen);
    order<HardEvent::S_V>();
    return slices_.token_at(first + lane.chosen);
  }

  float logit = 0, total = 0;  // Of the last token drawn, and the kept mass of its row.

 private:
  __aicore__ inline MassWalk walk_slices(float target, float tie_weight) {
    MassWalk walk(target);
    for (int32_t slice = 0; slice < args_.slices; ++slice) {
      const float ties = static_cast<float>(kept_.tie_quota(slice));
      if (walk.visit(slice, records_.word(slice, kMassAbove) + ties * tie_weight)) break;
    }
    return walk;
  }

  __aicore__ inline MassWalk walk_values(float target, const Ub<float>& masses, int32_t count) {
    MassWalk walk(target);
    for (int32_t i = 0; i < count; ++i) {
      if (walk.visit(i, masses.GetValue(i))) break;
    }
    return walk;
  }

  const Arguments& args_;
  const RowPlan& row_;
  Slices& slices_;
  Measures& measures_;
  Records& records_;
  KeptTokens& kept_;
};

}  // namespace ascend_ragged::sampling
