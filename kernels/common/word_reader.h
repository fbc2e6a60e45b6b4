// Scalar reads of 32-bit words in UB.
#pragma once

#include "memory.h"

namespace ascend_ragged::device {

// Reads two words at a time, which halves the scalar unit's loads if they are taken in order.
class WordReader {
 public:
  // The word after an odd number of them must have been written too, as a load's padding is.
  __aicore__ inline explicit WordReader(const Ub<int32_t>& words) : pairs_(as<int64_t>(words)) {}

  __aicore__ inline int32_t at(int32_t i) {
    if (i / 2 != held_) pair_ = pairs_.GetValue(held_ = i / 2);
    return static_cast<int32_t>(i % 2 ? pair_ >> 32 : pair_);
  }

 private:
  Ub<int64_t> pairs_;
  int64_t pair_ = 0;
  int32_t held_ = -1;
};

}  // namespace ascend_ragged::device
