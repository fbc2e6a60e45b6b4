// The sort's list of edges, group by group. The sign bit marks an edge whose id is out of range.
#pragma once

#include "../common/memory.h"

namespace ascend_ragged::device {

// Reads a list in UB two edges at a time, which halves the scalar unit's loads.
class EdgeReader {
 public:
  __aicore__ inline EdgeReader(const Ub<int32_t>& edges, int32_t count)
      : edges_(edges), pairs_(as<int64_t>(edges)), count_(count) {}

  __aicore__ inline int64_t next() {
    if (at_ % 2 == 1) {
      pair_ >>= 32;
    } else {
      pair_ = at_ + 1 < count_ ? pairs_.GetValue(at_ / 2) : edges_.GetValue(at_);
    }
    ++at_;
    return pair_ & 0x7FFFFFFF;
  }

 private:
  Ub<int32_t> edges_;
  Ub<int64_t> pairs_;
  int64_t pair_ = 0;
  int32_t count_, at_ = 0;
};

}  // namespace ascend_ragged::device
