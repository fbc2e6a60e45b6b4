// Finds the exact cut among a row's candidates, without sorting them. Each round measures them
// against a set of pivots and goes on with the ones between two of those, until one value is left.
#pragma once

#include "measures.h"
#include "records.h"

namespace ascend_ragged::device {

class Selection {
 public:
  __aicore__ inline Selection(TPipe& pipe, const Arguments& args, Measures& measures,
                              Records& records, const RowMemory& memory)
      : args_(args),
        measures_(measures),
        records_(records),
        memory_(memory),
        batch_(scratch<float>(pipe, args.slice_length)),
        found_(scratch<float>(pipe, kPivots + kBlockWords)) {}

  // The cut at which the count, or the mass, reaches `target`. The candidates are the row's logits
  // in `bracket`, they lie within `extent`, and `above` is the measure of the logits beyond them.
  // The slices have already taken the first round's sums, in parallel.
  __aicore__ inline Cut find(Bracket bracket, Bracket extent, float above, float target,
                             bool by_mass, const float* first_sums) {
    narrowed_ = -1;
    for (int32_t round = 0; extent.low < extent.high; ++round) {
      Pivots pivots;
      if (round < kRoundsByValue) {
        pivots.space_by_value(extent.high, extent.low);
      } else {
        pivots.space_by_rank(extent.high, extent.low);
      }
      float sums[kPivots];
      if (round == 0) {
        for (int32_t j = 0; j < kPivots; ++j) sums[j] = first_sums[j];
      } else {
        extent = measure(sums, pivots.at, kPivots, bracket, by_mass, true);
        if (extent.low == extent.high) break;
      }
      const int32_t j = first_reaching(sums, above, target);
      bracket.low = larger(bracket.low, pivots.at[j]);
      if (j > 0) {
        bracket.high = smaller(bracket.high, pivots.at[j - 1]);
        above += sums[j - 1];
      }
      extent = {larger(extent.low, bracket.low), smaller(extent.high, bracket.high)};
    }
    const float each = by_mass ? measures_.weight_of(extent.high) : 1;
    const float needed = smaller((target - above) / larger(each, 1e-30f), 16777216.0f);
    const int32_t whole = static_cast<int32_t>(needed);
    return {extent.high, larger(static_cast<float>(whole) < needed ? whole + 1 : whole, 1)};
  }

  // The mass of the candidates that a cut keeps.
  __aicore__ inline float mass_kept(const Bracket& bracket, const Cut& cut, bool has_candidates) {
    float above = 0;
    narrowed_ = -1;
    if (has_candidates) measure(&above, &cut.value, 1, bracket, true, false);
    return above + static_cast<float>(cut.ties) * measures_.weight_of(cut.value);
  }

 private:
  // Pivots spaced by value suit real logits best, but only those spaced by rank must converge.
  static constexpr int32_t kRoundsByValue = 4;

  // Sums above each pivot, over the list's logits in `bracket`, whose extent it returns. With
  // `narrows`, those become the list.
  __aicore__ inline Bracket measure(float* sums, const float* pivots, int32_t pivot_count,
                                    const Bracket& bracket, bool by_mass, bool narrows) {
    Bracket extent = {-vec::kLowestFloat, vec::kLowestFloat};
    for (int32_t j = 0; j < pivot_count; ++j) sums[j] = 0;
    int32_t written = 0;
    next_ = 0;
    records_.open(memory_.counts);
    for (int32_t loaded = load_batch(); loaded > 0; loaded = load_batch()) {
      const int32_t kept = measures_.collect(batch_, batch_, loaded, bracket);
      if (kept == 0) continue;
      const int32_t count = round_up(kept, kRepeatWords);
      if (narrows) {
        order<HardEvent::V_MTE3>();
        store(memory_.narrowed[written], batch_, round_up(kept, kBlockWords));
        written += round_up(kept, kBlockWords);
      }
      measures_.find_extent(found_[kPivots], batch_, count);
      if (by_mass) {
        measures_.weigh(batch_, count);
      } else {
        measures_.weigh_equally(count);
      }
      measures_.sum_above(found_, batch_, count, pivots, pivot_count);
      order<HardEvent::V_S>();
      for (int32_t j = 0; j < pivot_count; ++j) sums[j] += found_.GetValue(j);
      extent = {smaller(extent.low, -found_.GetValue(kPivots + 1)),
                larger(extent.high, found_.GetValue(kPivots))};
      order<HardEvent::S_V>();
    }
    if (narrows) narrowed_ = written;
    return extent;
  }

  // The next part of the list: first the slices' candidates, and later the narrowed copy.
  __aicore__ inline int32_t load_batch() {
    const int32_t capacity = args_.slice_length;
    order<HardEvent::MTE3_V>();
    vec::fill(batch_, minus_infinity(), capacity);
    order<HardEvent::V_MTE2>();
    int32_t loaded = 0;
    if (narrowed_ >= 0) {
      loaded = smaller(narrowed_ - next_, capacity);
      if (loaded > 0) load(batch_, memory_.narrowed[next_], loaded);
      next_ += loaded;
    } else {
      for (; next_ < args_.slices; ++next_) {
        const int32_t count = static_cast<int32_t>(records_.word(next_, 0));
        if (loaded + count > capacity) break;
        if (count > 0) load(batch_[loaded], memory_.candidates[next_ * capacity], count);
        loaded += count;
      }
    }
    order<HardEvent::MTE2_V>();
    return round_up(loaded, kRepeatWords);
  }

  const Arguments& args_;
  Measures& measures_;
  Records& records_;
  const RowMemory& memory_;
  Ub<float> batch_, found_;
  int32_t narrowed_ = -1;  // The narrowed list's length, once there is one.
  int32_t next_ = 0;
};

}  // namespace ascend_ragged::device
