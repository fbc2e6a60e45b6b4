// Walks masses in order, to the first at which their running sum exceeds a target.
#pragma once

#include "arguments.h"

namespace ascend_ragged::sampling {

class MassWalk {
 public:
  static constexpr float kNever = -vec::kLowestFloat;

  __aicore__ inline explicit MassWalk(float target) : target_(target) {}

  // Returns true once the walk is over. If it never is, the last item with any mass is chosen.
  __aicore__ inline bool visit(int32_t item, float mass) {
    if (mass == 0) return false;
    chosen = item;
    const float before = total;
    // Compensated, since thousands of equal masses would otherwise drift.
    const float term = mass - lost_;
    total += term;
    lost_ = (total - before) - term;
    if (total > target_) rest = target_ - before;
    return total > target_;
  }

  int32_t chosen = -1;
  float total = 0;
  float rest = kNever;  // The target within the chosen item.

 private:
  float target_, lost_ = 0;
};

}  // namespace ascend_ragged::sampling
