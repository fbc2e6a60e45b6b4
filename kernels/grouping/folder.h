// Folds the rows of one group after another into one row each.
#pragma once

#include "../common/vector.h"
#include "launch.h"

namespace ascend_ragged::grouping {

// The result of a group without rows, which changes nothing when it is folded into another.
__aicore__ inline float identity_of(Fold fold) {
  if (fold == Fold::kSum || fold == Fold::kMean) return 0;
  const float minus_infinity = vec::from_bits(vec::kMinusInfinityBits);
  return fold == Fold::kMin ? -minus_infinity : minus_infinity;
}

// The results of a group's parts can be folded in their turn. For a mean, those are sums.
class Folder {
 public:
  __aicore__ inline Folder(TPipe& pipe, Fold fold, int32_t widest_pitch)
      : fold_(fold), carry_(scratch<float>(pipe, widest_pitch)) {
    if (fold == Fold::kLogSumExp) spare_ = scratch<float>(pipe, widest_pitch);
  }

  // `row` takes the result. It is first filled with the identity, unless it holds that already.
  __aicore__ inline void open(const Ub<float>& row, int32_t pitch, bool holds_identity) {
    row_ = row;
    pitch_ = pitch;
    rows_ = terms_ = 0;
    carries_ = false;
    if (!holds_identity) vec::fill(row, identity_of(fold_), pitch);
  }

  // May spoil the rows. No barrier follows, since the next group's work does not depend on this.
  __aicore__ inline void add(const Ub<float>& rows, int32_t count) {
    rows_ += count;
    for (int32_t done = 0; done < count; done += kRowsAtOnce) {
      const int32_t part = smaller(count - done, kRowsAtOnce);
      if (done > 0) vec::barrier();
      if (fold_ == Fold::kLogSumExp) {
        add_exponentials(rows[done * pitch_], part);
        continue;
      }
      if (terms_ >= kRowsAtOnce && identity_of(fold_) == 0) carry_over();
      fold_rows(fold_, row_, rows[done * pitch_], part);
      terms_ += part;
    }
  }

  // A mean is divided by `group_rows`, unless that is 0.
  __aicore__ inline void close(int64_t group_rows) {
    const bool divides = fold_ == Fold::kMean && group_rows > 1;
    if (carries_ || divides) vec::barrier();
    if (carries_ && fold_ == Fold::kLogSumExp) vec::log(carry_, carry_, pitch_);
    if (carries_) vec::add(row_, row_, carry_, pitch_);
    if (divides) AscendC::Muls(row_, row_, 1 / static_cast<float>(group_rows), pitch_);
    carries_ = false;
  }

  __aicore__ inline int32_t rows() const { return rows_; }

 private:
  static constexpr int32_t kRowsAtOnce = 64;

  __aicore__ inline void fold_rows(Fold fold, const Ub<float>& to, const Ub<float>& rows,
                                   int32_t count) const {
    const AscendC::BinaryRepeatParams strides(1, 1, 1, 0,
                                              static_cast<uint8_t>(pitch_ / kBlockWords), 0);
    const auto repeats = static_cast<uint8_t>(count);
    if (count == 1 && identity_of(fold) == 0) return AscendC::Add(to, to, rows, pitch_);
    for (int32_t lane = 0; lane < pitch_; lane += kRepeatWords) {
      const uint64_t lanes = smaller(pitch_ - lane, kRepeatWords);
      if (fold == Fold::kMax) {
        AscendC::Max(to[lane], rows[lane], to[lane], lanes, repeats, strides);
      } else if (fold == Fold::kMin) {
        AscendC::Min(to[lane], rows[lane], to[lane], lanes, repeats, strides);
      } else {
        AscendC::Add(to[lane], rows[lane], to[lane], lanes, repeats, strides);
      }
    }
  }

  // Summing in two levels keeps a hub accurate.
  __aicore__ inline void carry_over() {
    if (!carries_) vec::fill(carry_, 0, pitch_);
    vec::add(carry_, carry_, row_, pitch_);
    vec::fill(row_, 0, pitch_);
    carries_ = true;
    terms_ = 0;
  }

  // The row holds a finite shift, and the carry the sum of exp(x - shift).
  __aicore__ inline void add_exponentials(const Ub<float>& rows, int32_t count) {
    if (carries_) vec::copy(spare_, row_, pitch_);
    fold_rows(Fold::kMax, row_, rows, count);
    vec::barrier();
    vec::clamp(row_, row_, vec::kLowestFloat, -vec::kLowestFloat, pitch_);
    const auto stride = static_cast<uint8_t>(pitch_ / kBlockWords);
    for (int32_t lane = 0; lane < pitch_; lane += kRepeatWords) {
      AscendC::Sub(rows[lane], rows[lane], row_[lane],
                   uint64_t(smaller(pitch_ - lane, kRepeatWords)), static_cast<uint8_t>(count),
                   AscendC::BinaryRepeatParams(1, 1, 1, stride, stride, 0));
    }
    if (carries_) {
      vec::sub(spare_, spare_, row_, pitch_);
      vec::exp(spare_, spare_, pitch_);
      vec::mul(spare_, spare_, carry_, pitch_);
    }
    vec::fill(carry_, 0, pitch_);
    vec::exp(rows, rows, count * pitch_);
    fold_rows(Fold::kSum, carry_, rows, count);
    vec::barrier();
    if (carries_) vec::add(carry_, carry_, spare_, pitch_);
    carries_ = true;
  }

  Fold fold_;
  Ub<float> carry_, spare_, row_;
  int32_t pitch_ = 0, rows_ = 0, terms_ = 0;
  bool carries_ = false;
};

}  // namespace ascend_ragged::grouping
