// Checks the running sums of the lengths, and finds a core's share of the rows. Every core reads
// them all, unless they are so many that an earlier launch has tallied them in stretches.
#pragma once

#include "../common/vector.h"
#include "launch.h"

namespace ascend_ragged::packed_softmax {

// Rows `first` to `end` of the `heads * length` in the block that starts at element `offset`.
struct BlockRows {
  int64_t offset, length, first, end;
};

class Sequences {
 public:
  __aicore__ inline Sequences(TPipe& pipe, const Launch& launch)
      : sums_(launch.sums, launch.sum_bytes),
        count_(launch.sequences),
        heads_(launch.heads),
        elements_(launch.elements),
        stretch_(launch.tally_share > 0 ? launch.tally_share : count_),
        group_(kRepeatWords / sums_.words_each()),
        mark_spacing_(group_ * (stretch_ / group_ / kMarks + 1)),
        // Capped, so that a mass of empty sequences cannot push the real work onto few cores.
        sequence_cost_(smaller(kSequenceCost, elements_ / larger<int64_t>(count_, 1))),
        window_(scratch<int32_t>(pipe, kWindowWords + kBlockWords)),
        word_offsets_(vec::new_iota(pipe, count_ < group_ ? kBlockWords : kWindowWords)),
        lengths_(scratch<float>(pipe, kWindowWords)),
        spare_(scratch<float>(pipe, kWindowWords)),
        group_sums_(scratch<float>(pipe, 2 * kGroups)),
        marks_(scratch<int64_t>(pipe, 2 * kMarks)) {
    if (count_ >= group_) vec::mul(word_offsets_, word_offsets_, 4, kWindowWords);
  }

  // Reports the running sum at a stretch's end, and the sum of its squared lengths, or -1.
  __aicore__ inline void tally(TPipe& pipe, GM_ADDR tallies, int64_t stretch) {
    at_ = {stretch * stretch_, sums_.at(stretch * stretch_), 0};
    const bool good = at_.tokens >= 0 && at_.tokens <= elements_ && survey();
    write_pair(pipe, tallies, stretch, at_.tokens, good ? at_.squares : -1);
  }

  // Moves to the last mark before this core's share. Returns false unless the sums start at 0,
  // never fall and match the elements.
  __aicore__ inline bool find_share(int64_t core, int64_t cores, GM_ADDR tallies) {
    const bool tallied = stretch_ < count_;
    if (tallied) {
      load_for_scalar(window_, global<int32_t>(tallies),
                      4 * static_cast<int32_t>(ceil_div(count_, stretch_)));
      while (at_.sequence < count_) {
        if (!skip_stretch()) return false;
      }
    } else if (!survey()) {
      return false;
    }
    if (elements_ % heads_ != 0 || at_.squares != elements_ / heads_) return false;
    const int64_t share = ceil_div(cost(), cores);
    share_begin_ = core * share;
    share_end_ = share_begin_ + share;
    if (tallied) survey_stretch_at_share();
    int32_t found = 0;
    for (int32_t jump = kMarks / 2; jump > 0; jump /= 2) {
      if (found + jump >= mark_count_) continue;
      go_to_mark(found + jump);
      if (cost() <= share_begin_) found += jump;
    }
    go_to_mark(found);
    return true;
  }

  // The share's next rows; false at its end.
  __aicore__ inline bool next(BlockRows& rows) {
    while (at_.sequence < count_ && cost() < share_end_) {
      const int64_t following = at_.sequence + 1;
      if (following < window_first_ || following >= window_end_) {
        fetch(following, fitting(count_ + 1 - following, kWalkEntries));
      }
      const int64_t length = sum_at(following) - at_.tokens;
      rows = {heads_ * at_.squares, length, rows_before(share_begin_, length),
              rows_before(share_end_, length)};
      step(length);
      if (rows.first < rows.end) return true;
    }
    return false;
  }

 private:
  static constexpr int32_t kGroups = 16;
  static constexpr int32_t kWindowWords = kGroups * kRepeatWords;
  static constexpr int32_t kWalkEntries = 192;
  static constexpr int32_t kMarks = 128;
  static constexpr int64_t kMaxLength = 0x7FFFFFFF;
  static constexpr float kExactLength = 4096.0f;  // Float32 counts exactly up to its square.

  // A sequence, with the sums of the lengths and of their squares before it.
  struct Position {
    int64_t sequence, tokens, squares;
  };

  // Checks the stretch that starts here, and leaves marks along it.
  __aicore__ inline bool survey() {
    const int64_t end = smaller(at_.sequence + stretch_, count_), most = elements_ / heads_;
    first_marked_ = at_.sequence;
    do {
      const int32_t span = fitting(end - at_.sequence, kGroups * group_);
      fetch(at_.sequence, span + 1);
      if (at_.sequence == 0 && sum_at(0) != 0) return false;
      if (span >= group_) sum_groups(span / group_);
      for (int32_t done = 0; done < span; done += group_) {
        if ((at_.sequence - first_marked_) % mark_spacing_ == 0) mark();
        const int32_t size = smaller(group_, span - done);
        if (size < group_ || !skip_group(done / group_)) {
          for (int32_t i = 0; i < size; ++i) {
            const int64_t sum = sum_at(at_.sequence + 1);
            if (sum < at_.tokens || sum - at_.tokens > kMaxLength) return false;
            step(sum - at_.tokens);
            if (at_.squares > most) return false;
          }
        }
      }
    } while (at_.sequence < end);
    return true;
  }

  // Steps over a stretch, while the window holds the tallies.
  __aicore__ inline bool skip_stretch() {
    const Ub<int64_t> tallies = as<int64_t>(window_);
    const auto stretch = static_cast<int32_t>(at_.sequence / stretch_);
    const int64_t squares = tallies.GetValue(2 * stretch + 1);
    if (squares < 0 || squares > elements_ - at_.squares) return false;
    at_ = {smaller(at_.sequence + stretch_, count_), tallies.GetValue(2 * stretch),
           at_.squares + squares};
    return true;
  }

  __aicore__ inline void survey_stretch_at_share() {
    Position start = at_ = {0, 0, 0};
    for (; at_.sequence < count_ && cost() <= share_begin_; skip_stretch()) start = at_;
    at_ = start;
    survey();
  }

  __aicore__ inline void step(int64_t length) {
    at_ = {at_.sequence + 1, at_.tokens + length, at_.squares + length * length};
  }

  __aicore__ inline int64_t cost() const {
    return heads_ * (at_.squares + kRowCost * at_.tokens) + sequence_cost_ * at_.sequence;
  }

  __aicore__ inline int64_t rows_before(int64_t limit, int64_t length) const {
    const int64_t room = larger<int64_t>(limit - cost() - sequence_cost_, 0);
    return smaller(ceil_div(room, length + kRowCost), heads_ * length);
  }

  __aicore__ inline void mark() {
    marks_.SetValue(2 * mark_count_, at_.tokens);
    marks_.SetValue(2 * mark_count_ + 1, at_.squares);
    ++mark_count_;
  }

  __aicore__ inline void go_to_mark(int32_t i) {
    at_ = {first_marked_ + i * mark_spacing_, marks_.GetValue(2 * i), marks_.GetValue(2 * i + 1)};
  }

  __aicore__ inline void fetch(int64_t first, int32_t entries) {
    order<HardEvent::S_MTE2>();
    sums_.load_to(window_, first, entries);
    order<HardEvent::MTE2_S>();
    window_first_ = first;
    window_end_ = first + entries;
  }

  __aicore__ inline int64_t sum_at(int64_t i) const {
    const auto place = static_cast<int32_t>(i - window_first_);
    return sums_.is_64_bit() ? as<int64_t>(window_).GetValue(place) : window_.GetValue(place);
  }

  // For each group, the sum of the differences between neighbouring entries' 32-bit words, and of
  // their squares. A negative difference is made too large to be trusted.
  __aicore__ inline void sum_groups(int32_t groups) {
    const int32_t words = groups * kRepeatWords;
    const Ub<int32_t> differences = as<int32_t>(spare_);
    order<HardEvent::MTE2_V>();
    order<HardEvent::S_V>();
    vec::gather(differences, window_, word_offsets_, 4 * sums_.words_each(), words);
    vec::sub(differences, differences, window_, words);
    vec::cast(lengths_, differences, AscendC::RoundMode::CAST_RINT, words);
    vec::mul(spare_, lengths_, -kExactLength, words);
    vec::max(lengths_, lengths_, spare_, words);
    vec::mul(spare_, lengths_, lengths_, words);
    AscendC::WholeReduceSum(group_sums_, lengths_, kRepeatWords, groups, 1, 1, 8);
    AscendC::WholeReduceSum(group_sums_[kGroups], spare_, kRepeatWords, groups, 1, 1, 8);
    vec::barrier();
    order<HardEvent::V_S>();
  }

  // Steps over a group whose sums are exact. A word that wrapped, or a high word that changed,
  // shows as a sum of lengths that disagrees with the group's last entry.
  __aicore__ inline bool skip_group(int32_t group) {
    const float squares = group_sums_.GetValue(kGroups + group);
    if (squares >= kExactLength * kExactLength) return false;
    const int64_t tokens = at_.tokens + static_cast<int32_t>(group_sums_.GetValue(group));
    if (sum_at(at_.sequence + group_) != tokens) return false;
    at_ = {at_.sequence + group_, tokens, at_.squares + static_cast<int32_t>(squares)};
    return true;
  }

  Integers sums_;
  int64_t count_, heads_, elements_;
  int64_t stretch_;  // The sequences that one core checks.
  int32_t group_;    // The sequences whose entries fill a repeat.
  int64_t mark_spacing_, sequence_cost_;
  Ub<int32_t> window_, word_offsets_;
  Ub<float> lengths_, spare_, group_sums_;
  Ub<int64_t> marks_;
  Position at_ = {0, 0, 0};
  int32_t mark_count_ = 0;
  int64_t first_marked_ = 0, window_first_ = 0, window_end_ = 0, share_begin_ = 0, share_end_ = 0;
};

}  // namespace ascend_ragged::packed_softmax
