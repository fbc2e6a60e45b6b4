// What a core knows about the row in hand, worked out from the earlier phases' records. Every core
// that holds a slice of the row arrives at the same answers.
#pragma once

#include "selection.h"

namespace ascend_ragged::sampling {

// A bracket that holds a cut, with what lies above it and the pivots of its first round.
struct Search {
  Bracket bracket;
  Sums above;
  float inside;  // The logits in the bracket, where top-k has them counted.
  Pivots pivots;
};

class RowPlan {
 public:
  __aicore__ inline RowPlan(const Arguments& args, Measures& measures, Records& records)
      : args_(args), measures_(measures), records_(records) {}

  // `extent` is as Measures::find_extent gives it, for the whole row. Two more words follow: minus
  // the lowest of the slices' maxima, and the highest of their minima.
  __aicore__ inline void set_extent(int64_t row, const float* extent) {
    settings = args_.settings_of(row);
    cut = {minus_infinity(), 0};
    extent_ = {-extent[1], extent[0]};
    poisoned = settings.bad || !(extent_.high <= -vec::kLowestFloat);
    has_answer = !poisoned && extent_.high >= vec::kLowestFloat;
    if (!has_answer) return;
    if (settings.greedy) cut = {extent_.high, 1};
    measures_.set_scale(extent_.high, settings.temperature);
    // Far below the top there is no mass, and masked logits would stretch the pivots uselessly.
    const float reach = 32 * larger(settings.temperature, 1.0f);
    const float floor = search_floor(), crest = -extent[2];
    const float bottom = larger(larger(extent_.low, floor), extent_.high - reach);
    // Where the slices' ranges all overlap, little of the row lies above the lowest maximum.
    if (crest > larger(bottom, extent[3]) && crest - bottom < (extent_.high - bottom) / 4) {
      pivots.space_under_peaks(extent_.high, crest, bottom);
    } else {
      pivots.space_by_value(extent_.high, bottom);
    }
    pivots.at[kPivots - 1] = floor;
  }

  __aicore__ inline bool uses_top_p() const { return settings.top_p < 1; }
  __aicore__ inline float best() const { return extent_.high; }
  __aicore__ inline bool searches() const {
    return has_answer && (settings.top_k > 0 || uses_top_p());
  }
  // Whether the cut takes more than the extent to find.
  __aicore__ inline bool has_filter() const {
    return searches() || (has_answer && settings.min_p > 0);
  }
  __aicore__ inline bool selects() const { return has_filter() || (has_answer && settings.greedy); }
  __aicore__ inline bool has_candidates() const { return searches() && extent_.low < extent_.high; }

  __aicore__ inline bool has_shortlist() const {
    return has_answer && !thorough && is_short(settings.top_k, args_.keep_ties, args_.slices);
  }
  // Whether the bracket comes from a sample. Rounding would swamp a tail of less than 0.1 %.
  __aicore__ inline bool estimates() const {
    return has_candidates() && !thorough && !in_ub && settings.top_k == 0 &&
           settings.top_p <= 0.999f;
  }

  __aicore__ inline bool needs(int32_t phase) const {
    if (phase == kExtent || phase == kFinish) return true;
    if (has_shortlist()) return args_.draws ? phase == kTally && args_.raw : phase >= kSelect;
    if (phase == kHistogram) return searches();
    if (phase == kCollect) return has_candidates();
    return phase == kSelect ? has_filter() : has_answer && (args_.draws || selects());
  }

  // Chooses top-p's bracket from a sample's masses, which the whole row's total follows. The mass
  // below a pivot comes in small pieces, so a sample measures it well. The bracket's ends are the
  // nearest pivots at which Bernstein's bound puts that mass on one side of the tail to be dropped.
  __aicore__ inline void set_estimate(const float* sums) {
    constexpr float kVariances = 9;  // A bound of 1 % at worst, and far less on real rows.
    float heaviest[kPivots];
    measures_.weights_of(heaviest, pivots);
    total_mass_ = sums[kPivots];
    const float tail = (1 - settings.top_p) * total_mass_;
    int32_t first = 0, last = 0;
    for (; last < kPivots - 1; ++last) {
      const float excess = kSampled * (sums[kPivots - 1] - sums[last]) - tail;
      const float variance = kSampled * heaviest[last] * (tail + larger(excess, 0.0f) / 3);
      if (excess * excess <= kVariances * variance) continue;
      if (excess < 0) break;
      first = last + 1;
    }
    uses_top_k_ = false;
    search_count = 1;
    plan_search(search[0], sums, first, last);
  }

  // Chooses the bracket: from below the top-k cut up to where the top-p cut may lie. Where that is
  // much of the row and the cuts lie apart, each gets a bracket of its own.
  __aicore__ inline void set_histogram(const float* sums) {
    const float *masses = sums, *counts = sums + kPivots;
    const float top_k = static_cast<float>(settings.top_k);
    // A shortlist of exactly k needs its cut too, since the row holds more.
    uses_top_k_ = settings.top_k > 0 && top_k <= counts[kPivots - 1];
    int32_t lowest = kPivots - 1;
    float least_total = total_mass_ = masses[lowest];
    if (uses_top_k_) {
      lowest = first_reaching(counts, 0, top_k);
      least_total = lowest > 0 ? masses[lowest - 1] : 0;
    }
    const int32_t highest =
        uses_top_p() ? smaller(first_reaching(masses, 0, settings.top_p * least_total), lowest)
                     : lowest;
    search_count = 1;
    if (uses_top_k_ && uses_top_p() && !in_ub && counts[lowest] > kMaxSlice) {
      const int32_t lowest_by_mass = first_reaching(masses, 0, settings.top_p * masses[lowest]);
      if (lowest_by_mass < lowest) {
        search_count = 2;
        plan_search(search[0], sums, lowest, lowest);
        plan_search(search[1], sums, highest, lowest_by_mass);
        return;
      }
    }
    plan_search(search[0], sums, highest, uses_top_k_ ? lowest : highest);
    if (!uses_top_k_ && !uses_top_p()) search[0].bracket = {extent_.high, extent_.high};
  }

  // Returns false if the cut lies outside an estimated bracket.
  __aicore__ inline bool find_cut(Selection& selection) {
    if (!uses_top_k_ && !uses_top_p()) return true;
    float total = total_mass_, finer[2 * kPivots];
    const float* first_sums = has_candidates() && !in_ub ? finer : nullptr;
    Bracket extent = open_search(selection, 0, finer);
    if (estimates() && !confirm_estimate(finer[kPivots - 1])) return false;
    // Top-k and then top-p, in a loop so that the search is inlined once.
    for (bool by_mass = !uses_top_k_;; by_mass = true) {
      const Search& chosen = search[by_mass ? search_count - 1 : 0];
      const float target = by_mass ? settings.top_p * total : static_cast<float>(settings.top_k);
      const Goal goal = by_mass ? Goal::kMass : uses_top_p() ? Goal::kCountWithMass : Goal::kCount;
      Sums above = chosen.above;
      float ties = chosen.inside;
      Cut found = selection.find(chosen.bracket, extent, above, ties, target, goal, first_sums);
      if (!by_mass && args_.keep_ties) found.ties = static_cast<int32_t>(ties);
      if (!by_mass || found.keeps_less_than(cut)) cut = found;
      if (goal != Goal::kCountWithMass) return true;
      total = selection.mass_kept(above, cut);
      if (search_count == 2) extent = open_search(selection, 1, finer);
    }
  }

  __aicore__ inline void apply_min_p() {
    if (settings.min_p == 0) return;
    const Cut found = measures_.cut_at_weight(settings.min_p);
    if (found.value > minus_infinity() && found.keeps_less_than(cut)) cut = found;
  }

  RowMemory memory;
  Settings settings;
  Pivots pivots;
  Search search[2];
  int32_t search_count;
  Cut cut;
  bool poisoned, has_answer;
  bool in_ub = false;     // The logits in hand are the whole row, or its shortlist.
  bool thorough = false;  // A shortlist or an estimate has failed, and the row is searched again.

 private:
  // Top-k and top-p see only the logits above this. Top-k and min-p give the same set in either
  // order, so min-p need come first only for top-p's total.
  __aicore__ inline float search_floor() {
    if (!args_.min_p_first || settings.min_p == 0 || !uses_top_p()) return minus_infinity();
    const Cut likely = measures_.cut_at_weight(settings.min_p);
    if (likely.ties == 0 || likely.value == minus_infinity()) return likely.value;
    return Pivots::at_rank(Pivots::rank_of(likely.value) - 1);
  }

  // Replaces the sample's mass above the bracket by the row's, which the slices have summed.
  __aicore__ inline bool confirm_estimate(float inside) {
    float sums[kMassBeyond + 1];
    records_.fold(sums, kMassBeyond + 1, memory.lists[0].counts, kBlockWords, false);
    const float above = sums[kMassBeyond], target = settings.top_p * total_mass_;
    search[0].above = {above, 0};
    return (above == 0 || above < target) && inside > 0 && above + inside >= target;
  }

  // For the histogram's buckets `first` to `last`.
  __aicore__ inline void plan_search(Search& to, const float* sums, int32_t first, int32_t last) {
    to.bracket = {pivots.at[last], first > 0 ? pivots.at[first - 1] : extent_.high};
    to.above = {first > 0 ? sums[first - 1] : 0, first > 0 ? sums[kPivots + first - 1] : 0};
    to.inside = sums[kPivots + last] - to.above.count;
    to.pivots.space_by_value(to.bracket.high, larger(extent_.low, to.bracket.low));
  }

  // Returns the extent of the search's candidates, and adds up the slices' histograms of them.
  __aicore__ inline Bracket open_search(Selection& selection, int32_t which, float* finer) {
    Bracket extent = {larger(extent_.low, search[which].bracket.low), search[which].bracket.high};
    CandidateList list = memory.lists[which];
    // A list that serves both cuts must outlast the first search.
    if (search_count == 1) list.narrowed = memory.lists[1].logits;
    selection.use_list(list);
    if (!has_candidates() || in_ub) return extent;
    records_.fold(finer, 2, list.counts, kBlockWords, true);
    if (finer[kHighest] == -finer[kMinusLowest]) extent = {finer[kHighest], finer[kHighest]};
    records_.fold(finer, 2 * kPivots, list.histograms, 2 * kPivots, false);
    return extent;
  }

  const Arguments& args_;
  Measures& measures_;
  Records& records_;
  Bracket extent_;
  float total_mass_;
  bool uses_top_k_;
};

}  // namespace ascend_ragged::sampling
