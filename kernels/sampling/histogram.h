// The mass and the count of the logits above each pivot. A2 cannot scatter, so each pivot takes a
// comparison; but what lies below one pivot is dropped before the next, higher one.
#pragma once

#include "measures.h"

namespace ascend_ragged::sampling {

class Histogram {
 public:
  __aicore__ inline Histogram(TPipe& pipe, Measures& measures)
      : measures_(measures),
        third_(vec::zeros<float>(pipe, kMaxSlice)),
        lanes_(scratch<float>(pipe, 2 * kPivots * kRepeatWords)) {}

  // Writes kPivots masses and then kPivots counts, with 0 for those not wanted. Pivots with the
  // same logits above them get the same bits. `count` is whole repeats. Uses up the measures'
  // buffers.
  __aicore__ inline void take(const Ub<float>& to, Ub<float> x, int32_t count, const Pivots& pivots,
                              bool masses, bool counts) {
    vec::fill(lanes_, 0, 2 * kPivots * kRepeatWords);
    if (masses && count > 0) measures_.weigh(x, count);
    Ub<float> weights = measures_.weights, free = measures_.spare, list = third_;
    int32_t left = kPivots;
    for (; left > 0 && count > kShortList; --left) {
      vec::compare(measures_.mask, x, AscendC::CMPMODE::GT, pivots.at[left - 1], count);
      if (masses) {
        vec::compress(free, weights, measures_.mask, count);
        swap(free, weights);
      }
      count = vec::compress(free, x, measures_.mask, count);
      swap(free, list);
      x = list;
      pad(x, weights, count, masses);
      if (masses) add_to_lanes(left - 1, weights, count);
      if (counts) AscendC::Duplicate(lanes(kPivots + left - 1), static_cast<float>(count), 1);
    }
    vec::barrier();
    if (left > 0 && count > 0) {
      const int32_t padded = round_up(count, kRepeatWords);
      for (int32_t j = 0; j < left; ++j) {
        AscendC::CompareScalar(as<uint8_t>(short_mask(j)), x, pivots.at[j], AscendC::CMPMODE::GT,
                               padded);
      }
      vec::barrier();
      if (masses) add_marked(0, left, weights, free, padded);
      if (counts) {
        vec::fill(weights, 1, padded);
        add_marked(kPivots, left, weights, free, padded);
      }
    }
    if (!masses || !counts) vec::fill(to, 0, 2 * kPivots);
    const int32_t first = masses ? 0 : kPivots, end = counts ? 2 * kPivots : kPivots;
    measures_.sum_repeats(to[first], lanes(first), end - first);
  }

 private:
  // A list this short meets all its pivots at once, since waiting would cost more than the work.
  static constexpr int32_t kShortList = kMaxSlice / kPivots;

  __aicore__ inline static void swap(Ub<float>& a, Ub<float>& b) {
    const Ub<float> first = a;
    a = b;
    b = first;
  }

  __aicore__ inline Ub<float> lanes(int32_t slot) const { return lanes_[slot * kRepeatWords]; }
  __aicore__ inline vec::Mask short_mask(int32_t pivot) const {
    return measures_.mask[pivot * kShortList / vec::kMaskLanes];
  }

  // Completes a packed list's last repeat with logits that weigh nothing.
  __aicore__ inline static void pad(const Ub<float>& x, const Ub<float>& weights, int32_t count,
                                    bool masses) {
    const int32_t used = count % kRepeatWords;
    if (used == 0) return;
    uint64_t rest[2] = {~uint64_t{0} << used, 0};
    AscendC::Duplicate(x[count - used], minus_infinity(), rest, 1, 1, 8);
    if (masses) AscendC::Duplicate(weights[count - used], 0.0f, rest, 1, 1, 8);
    vec::barrier();
  }

  // Leaves the last barrier to the caller.
  __aicore__ inline void add_to_lanes(int32_t slot, const Ub<float>& weights, int32_t count) {
    if (count > 0) Measures::add_repeats(lanes(slot), weights, round_up(count, kRepeatWords));
  }

  __aicore__ inline void add_marked(int32_t first_slot, int32_t pivots, const Ub<float>& weights,
                                    const Ub<float>& free, int32_t count) {
    const bool one_repeat = count == kRepeatWords;
    for (int32_t j = 0; j < pivots; ++j) {
      AscendC::Select(one_repeat ? lanes(first_slot + j) : free[j * count], short_mask(j), weights,
                      0.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    }
    vec::barrier();
    if (one_repeat) return;
    for (int32_t j = 0; j < pivots; ++j) add_to_lanes(first_slot + j, free[j * count], count);
    vec::barrier();
  }

  Measures& measures_;
  Ub<float> third_, lanes_;
};

}  // namespace ascend_ragged::sampling
