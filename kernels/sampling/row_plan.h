// What a core knows about the row in hand, worked out from the earlier phases' records. Every core
// that holds a slice of the row arrives at the same answers.
#pragma once

#include "selection.h"

namespace ascend_ragged::device {

class RowPlan {
 public:
  __aicore__ inline RowPlan(const Arguments& args, Measures& measures, Records& records)
      : args_(args), measures_(measures), records_(records) {}

  // `extent` is as Measures::find_extent gives it, for the whole row.
  __aicore__ inline void set_extent(int64_t row, const float* extent) {
    settings = args_.settings_of(row);
    cut = {minus_infinity(), 0};
    extent_ = {-extent[1], extent[0]};
    poisoned = settings.bad || !(extent_.high <= -vec::kLowestFloat);
    has_answer = !poisoned && extent_.high >= vec::kLowestFloat;
    if (!has_answer) return;
    if (settings.top_k == 1) cut = {extent_.high, 1};
    measures_.set_scale(extent_.high, settings.temperature);
    // Far below the top there is no mass, and masked logits would stretch the pivots uselessly.
    const float reach = 32 * larger(settings.temperature, 1.0f);
    pivots.space_by_value(extent_.high, larger(extent_.low, extent_.high - reach));
  }

  __aicore__ inline bool uses_top_p() const { return settings.top_p < 1; }
  __aicore__ inline bool selects() const {
    return has_answer && (settings.top_k > 0 || uses_top_p());
  }
  // Whether the cut takes more than the extent to find.
  __aicore__ inline bool searches() const { return selects() && settings.top_k != 1; }
  __aicore__ inline bool has_candidates() const { return searches() && extent_.low < extent_.high; }

  // Chooses the bracket: from below the top-k cut up to where the top-p cut may lie.
  __aicore__ inline void set_histogram(const float* sums) {
    for (int32_t j = 0; j < 2 * kPivots; ++j) sums_[j] = sums[j];
    const float *masses = sums_, *counts = sums_ + kPivots;
    const float top_k = static_cast<float>(settings.top_k);
    uses_top_k_ = settings.top_k > 0 && top_k < counts[kPivots - 1];
    int32_t lowest = kPivots - 1;
    float least_total = masses[lowest];
    if (uses_top_k_) {
      lowest = first_reaching(counts, 0, top_k);
      least_total = lowest > 0 ? masses[lowest - 1] : 0;
    }
    highest_ = uses_top_p()
                   ? smaller(first_reaching(masses, 0, settings.top_p * least_total), lowest)
                   : lowest;
    if (!uses_top_k_) lowest = highest_;
    bracket = {pivots.at[lowest], highest_ > 0 ? pivots.at[highest_ - 1] : extent_.high};
    if (!uses_top_k_ && !uses_top_p()) bracket = {extent_.high, extent_.high};
    finer_pivots.space_by_value(bracket.high, larger(extent_.low, bracket.low));
  }

  __aicore__ inline void find_cut(Selection& selection) {
    Bracket extent = {larger(extent_.low, bracket.low), bracket.high};
    const float mass_above = highest_ > 0 ? sums_[highest_ - 1] : 0;
    float finer[2 * kPivots];
    const bool has_finer = has_candidates() && args_.slices > 1;
    if (has_finer) {
      records_.fold(finer, 2, memory.counts, kBlockWords, true);
      if (finer[kHighest] == -finer[kMinusLowest]) extent = {finer[kHighest], finer[kHighest]};
      records_.fold(finer, 2 * kPivots, memory.finer_histograms, 2 * kPivots, false);
    }
    float total = sums_[kPivots - 1];
    if (uses_top_k_) {
      const float count_above = highest_ > 0 ? sums_[kPivots + highest_ - 1] : 0;
      cut = selection.find(bracket, extent, count_above, static_cast<float>(settings.top_k), false,
                           has_finer ? finer + kPivots : nullptr);
      if (uses_top_p()) {
        total = mass_above +
                selection.mass_kept(bracket, cut, has_candidates() && cut.value < extent.high);
      }
    }
    if (!uses_top_p()) return;
    const Cut by_mass = selection.find(bracket, extent, mass_above, settings.top_p * total, true,
                                       has_finer ? finer : nullptr);
    const bool stricter =
        by_mass.value > cut.value || (by_mass.value == cut.value && by_mass.ties < cut.ties);
    if (stricter) cut = by_mass;
  }

  RowMemory memory;
  Settings settings;
  Pivots pivots, finer_pivots;
  Bracket bracket;
  Cut cut;
  bool poisoned, has_answer;

 private:
  const Arguments& args_;
  Measures& measures_;
  Records& records_;
  Bracket extent_;
  float sums_[2 * kPivots];
  int32_t highest_;  // The bracket's first bucket.
  bool uses_top_k_;
};

}  // namespace ascend_ragged::device
