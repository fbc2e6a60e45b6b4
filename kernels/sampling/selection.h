// Finds the exact cut among a row's candidates, without sorting them. Each round measures them
// against a set of pivots and goes on with the ones between two of those, until one value is left.
#pragma once

#include "histogram.h"
#include "records.h"

namespace ascend_ragged::sampling {

struct Sums {
  float mass, count;
};

// What a search must reach. Top-p needs the mass that top-k keeps, which is found on the way.
enum class Goal { kMass, kCount, kCountWithMass };

class Selection {
 public:
  __aicore__ inline Selection(TPipe& pipe, const Arguments& args, Measures& measures,
                              Histogram& histogram, Records& records)
      : args_(args),
        measures_(measures),
        histogram_(histogram),
        records_(records),
        batch_(scratch<float>(pipe, kMaxSlice)),
        found_(scratch<float>(pipe, 2 * kPivots)) {}

  // Where a row is one slice, its candidates are taken from that and not from GM.
  __aicore__ inline void use_slice(const Ub<float>& x, int32_t count) { slice_ = {x, count}; }

  // Free between searches.
  __aicore__ inline const Ub<float>& buffer() const { return batch_; }

  __aicore__ inline void use_list(const CandidateList& list) { list_ = list; }

  // The cut at which the count, or the mass, reaches `target`. The candidates are the row's logits
  // in `bracket`, they lie within `extent`, and `above` measures the logits beyond them; it ends up
  // measuring those above the cut. Where they are counted, `inside` goes likewise from the
  // candidates to the cut's ties. `first_sums`, unless null, are the first round's, which the
  // slices took in parallel.
  __aicore__ inline Cut find(Bracket bracket, Bracket extent, Sums& above, float& inside,
                             float target, Goal goal, const float* first_sums) {
    const bool by_mass = goal == Goal::kMass;
    const float& reached = by_mass ? above.mass : above.count;
    restart();
    for (int32_t round = 0; extent.low < extent.high; ++round) {
      const bool given = round == 0 && first_sums != nullptr;
      if (!given && held_.count > 0) {
        held_ = {batch_, round_up(keep(held_, bracket), kRepeatWords)};
        extent = extent_of(held_);
        if (extent.low == extent.high) break;
      }
      Pivots pivots;
      if (round < kRoundsByValue) {
        pivots.space_by_value(extent.high, extent.low);
      } else {
        pivots.space_by_rank(extent.high, extent.low);
      }
      float sums[2 * kPivots];
      for (int32_t j = 0; j < 2 * kPivots; ++j) sums[j] = given ? first_sums[j] : 0;
      if (held_.count > 0) {
        add_histogram(sums, held_, pivots, goal);
      } else if (!given) {
        extent = narrow_in_gm(sums, pivots, bracket, goal);
        if (extent.low == extent.high) break;
      }
      const int32_t j = first_reaching(by_mass ? sums : sums + kPivots, reached, target);
      bracket.low = larger(bracket.low, pivots.at[j]);
      inside = sums[kPivots + j] - (j > 0 ? sums[kPivots + j - 1] : 0);
      if (j > 0) {
        bracket.high = smaller(bracket.high, pivots.at[j - 1]);
        above.mass += sums[j - 1];
        above.count += sums[kPivots + j - 1];
      }
      extent = {larger(extent.low, bracket.low), smaller(extent.high, bracket.high)};
    }
    const float each = by_mass ? measures_.weight_of(extent.high) : 1;
    const float needed = smaller((target - reached) / larger(each, 1e-30f), 16777216.0f);
    const int32_t whole = static_cast<int32_t>(needed);
    return {extent.high, larger(static_cast<float>(whole) < needed ? whole + 1 : whole, 1)};
  }

  __aicore__ inline float mass_kept(const Sums& above, const Cut& cut) {
    return above.mass + static_cast<float>(cut.ties) * measures_.weight_of(cut.value);
  }

 private:
  // Pivots spaced by value suit real logits best, but only those spaced by rank must converge.
  static constexpr int32_t kRoundsByValue = 4;

  // Logits in UB, padded to whole repeats.
  struct List {
    Ub<float> x;
    int32_t count;
  };

  __aicore__ inline void restart() {
    held_ = slice_;
    narrowed_ = -1;
    next_ = 0;
    records_.open(list_.counts);
  }

  // Packs the logits in `bracket` into `batch_`, and returns their number.
  __aicore__ inline int32_t keep(const List& list, const Bracket& bracket) {
    return measures_.collect(batch_, list.x, list.count, bracket);
  }

  __aicore__ inline Bracket extent_of(const List& list) {
    measures_.find_extent(found_, list.x, list.count);
    float extent[2];
    read_floats(extent, found_, 2);
    return {-extent[1], extent[0]};
  }

  __aicore__ inline void add_histogram(float* sums, const List& list, const Pivots& pivots,
                                       Goal goal) {
    const bool masses = goal != Goal::kCount, counts = goal != Goal::kMass;
    histogram_.take(found_, list.x, list.count, pivots, masses, counts);
    const int32_t first = masses ? 0 : kPivots, end = counts ? 2 * kPivots : kPivots;
    float part[2 * kPivots];
    read_floats(part, found_[first], end - first);
    for (int32_t j = first; j < end; ++j) sums[j] += part[j - first];
  }

  // Makes the logits in `bracket` the list, adds their histogram to `sums`, and returns their
  // extent.
  __aicore__ inline Bracket narrow_in_gm(float* sums, const Pivots& pivots, const Bracket& bracket,
                                         Goal goal) {
    Bracket extent = {-vec::kLowestFloat, vec::kLowestFloat};
    int32_t written = 0;
    for (next_ = 0; !all_loaded();) {
      const List loaded = load_batch();
      const int32_t kept = loaded.count > 0 ? keep(loaded, bracket) : 0;
      if (kept == 0) continue;
      const List list = {batch_, round_up(kept, kRepeatWords)};
      if (written == 0 && all_loaded()) {
        held_ = list;
      } else {
        order<HardEvent::V_MTE3>();
        store(list_.narrowed[written], batch_, round_up(kept, kBlockWords));
        written += round_up(kept, kBlockWords);
      }
      const Bracket part = extent_of(list);
      extent = {smaller(extent.low, part.low), larger(extent.high, part.high)};
      add_histogram(sums, list, pivots, goal);
    }
    narrowed_ = written;
    return extent;
  }

  __aicore__ inline bool all_loaded() const {
    return next_ == (narrowed_ >= 0 ? narrowed_ : args_.slices);
  }

  // The next part of the list: first the slices' candidates, and later the narrowed copy.
  __aicore__ inline List load_batch() {
    constexpr int32_t kCapacity = kMaxSlice;
    order<HardEvent::MTE3_V>();
    vec::fill(batch_, minus_infinity(), kCapacity);
    order<HardEvent::V_MTE2>();
    int32_t loaded = 0;
    if (narrowed_ >= 0) {
      loaded = smaller(narrowed_ - next_, kCapacity);
      if (loaded > 0) load(batch_, list_.narrowed[next_], loaded);
      next_ += loaded;
    } else {
      for (; next_ < args_.slices; ++next_) {
        const auto count = static_cast<int32_t>(records_.word(next_, kCount));
        if (count == 0) continue;
        if (loaded + count > kCapacity) break;
        const float highest = records_.word(next_, kHighest);
        if (highest == -records_.word(next_, kMinusLowest)) {
          vec::fill(batch_[loaded], highest, count);
        } else {
          load(batch_[loaded], list_.logits[next_ * args_.slice_length],
               round_up(count, kBlockWords));
        }
        loaded += round_up(count, kBlockWords);
      }
    }
    order<HardEvent::MTE2_V>();
    return {batch_, round_up(loaded, kRepeatWords)};
  }

  const Arguments& args_;
  Measures& measures_;
  Histogram& histogram_;
  Records& records_;
  CandidateList list_;
  Ub<float> batch_, found_;
  List slice_ = {}, held_ = {};  // `held_` is the list, once all of it is in UB.
  int32_t narrowed_ = -1;        // The narrowed list's length, once there is one.
  int32_t next_ = 0;
};

}  // namespace ascend_ragged::sampling
