// What a core knows about the row in hand, worked out from the earlier phases' records. Every core
// that holds a slice of the row arrives at the same answers.
#pragma once

#include "selection.h"

namespace ascend_ragged::device {

class RowPlan {
 public:
  __aicore__ inline RowPlan(const Arguments& args, Measures& measures, Records& records)
      : args_(args), measures_(measures), records_(records) {}

  __aicore__ inline void read_extent(int64_t row) {
    settings = args_.settings_of(row);
    float extent[2];
    records_.fold(extent, 2, memory.extents, kBlockWords, true);
    extent_ = {-extent[1], extent[0]};
    poisoned = settings.bad || !(extent_.high <= -vec::kLowestFloat);
    has_answer = !poisoned && extent_.high >= vec::kLowestFloat;
    if (!has_answer) return;
    measures_.set_scale(extent_.high, settings.temperature);
    // Far below the top there is no mass, and masked logits would stretch the pivots uselessly.
    const float reach = 32 * larger(settings.temperature, 1.0f);
    pivots.space_by_value(extent_.high, larger(extent_.low, extent_.high - reach));
  }

  __aicore__ inline bool uses_top_p() const { return settings.top_p < 1; }
  __aicore__ inline bool selects() const {
    return has_answer && (settings.top_k > 0 || uses_top_p());
  }
  __aicore__ inline bool has_candidates() const { return selects() && extent_.low < extent_.high; }

  // Chooses the bracket: from below the top-k cut up to where the top-p cut may lie.
  __aicore__ inline void read_histogram() {
    records_.fold(sums_, 2 * kPivots, memory.histograms, 2 * kPivots, false);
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

  __aicore__ inline Cut find_cut(Selection& selection) {
    const Bracket extent = {larger(extent_.low, bracket.low), bracket.high};
    const float mass_above = highest_ > 0 ? sums_[highest_ - 1] : 0;
    Cut cut = {minus_infinity(), 0};
    float finer[2 * kPivots];
    if (has_candidates())
      records_.fold(finer, 2 * kPivots, memory.finer_histograms, 2 * kPivots, false);
    float total = sums_[kPivots - 1];
    if (uses_top_k_) {
      const float count_above = highest_ > 0 ? sums_[kPivots + highest_ - 1] : 0;
      cut = selection.find(bracket, extent, count_above, static_cast<float>(settings.top_k), false,
                           finer + kPivots);
      if (uses_top_p()) total = mass_above + selection.mass_kept(bracket, cut, has_candidates());
    }
    if (!uses_top_p()) return cut;
    const Cut by_mass =
        selection.find(bracket, extent, mass_above, settings.top_p * total, true, finer);
    const bool stricter =
        by_mass.value > cut.value || (by_mass.value == cut.value && by_mass.ties < cut.ties);
    return stricter ? by_mass : cut;
  }

  RowMemory memory;
  Settings settings;
  Pivots pivots, finer_pivots;
  Bracket bracket;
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
