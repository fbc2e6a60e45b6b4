// Scalar reads of 32-bit words in UB.
#pragma once

#include "memory.h"

namespace ascend_ragged {

// Reads two words at a time, which halves the scalar unit's loads if they are taken in order.
class WordReader {
 public:
  // Give `count` unless the word after the last is written too, as a load's padding is.
  __aicore__ inline explicit WordReader(const Ub<int32_t>& words, int32_t count = 0)
      : pairs_(as<int64_t>(words)), unpaired_(count % 2 ? count / 2 : -1) {}

  __aicore__ inline int32_t at(int32_t i) {
    if (i / 2 != held_) {
      held_ = i / 2;
      pair_ = held_ == unpaired_ ? as<int32_t>(pairs_).GetValue(i) : pairs_.GetValue(held_);
    }
    return static_cast<int32_t>(i % 2 ? pair_ >> 32 : pair_);
  }

 private:
  Ub<int64_t> pairs_;
  int32_t unpaired_;  // The pair that has only its first word, or -1.
  int64_t pair_ = 0;
  int32_t held_ = -1;
};

}  // namespace ascend_ragged
