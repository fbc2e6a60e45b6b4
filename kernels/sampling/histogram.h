// The mass and the count of the logits above each pivot. A2 cannot scatter, so each pivot takes a
// comparison. The masses are then summed through its mask, and the counts are that mask's bits.
#pragma once

#include "measures.h"

namespace ascend_ragged::sampling {

class Histogram {
 public:
  __aicore__ inline Histogram(TPipe& pipe, Measures& measures)
      : measures_(measures),
        masks_(scratch<int32_t>(pipe, kMostMaskWords)),
        lanes_(scratch<float>(pipe, kPivots * kRepeatWords)) {}

  // Writes kPivots masses and then kPivots counts, with 0 for those not wanted. Pivots with the
  // same logits above them get the same bits. `count` is whole repeats. Uses up the measures'
  // buffers.
  __aicore__ inline void take(const Ub<float>& to, const Ub<float>& x, int32_t count,
                              const Pivots& pivots, bool masses, bool counts) {
    vec::fill(to, 0, 2 * kPivots);
    if (count == 0) return;
    const int32_t words = ceil_div(count, 8 * kBlockBytes) * kBlockWords;  // Of each mask.
    if (counts && 32 * words > count) vec::fill(masks_, 0, kPivots * words);
    for (int32_t j = 0; j < kPivots; ++j) {
      AscendC::CompareScalar(as<uint8_t>(masks_[j * words]), x, pivots.at[j], AscendC::CMPMODE::GT,
                             count);
    }
    vec::barrier();
    if (masses) sum_masses(to, x, count, words);
    if (counts) count_bits(to[kPivots], words);
  }

 private:
  static constexpr int32_t kMostMaskWords = kPivots * kMaxSlice / 32;

  // A short list meets several pivots at once, since waiting would cost more than the work.
  __aicore__ inline void sum_masses(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                    int32_t words) {
    const int32_t at_once = kMaxSlice / count;
    measures_.weigh(x, count);
    vec::fill(lanes_, 0, kPivots * kRepeatWords);
    for (int32_t first = 0; first < kPivots; first += at_once) {
      const int32_t end = smaller(first + at_once, kPivots);
      for (int32_t j = first; j < end; ++j) {
        AscendC::Select(measures_.spare[(j - first) * count], as<uint16_t>(masks_[j * words]),
                        measures_.weights, 0.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
      }
      vec::barrier();
      for (int32_t j = first; j < end; ++j) {
        Measures::add_repeats(lanes_[j * kRepeatWords], measures_.spare[(j - first) * count],
                              count);
      }
      vec::barrier();
    }
    measures_.sum_repeats(to, lanes_, kPivots);
  }

  // Adds up each word's bits within nibbles, then within bytes, then across them.
  __aicore__ inline void count_bits(const Ub<float>& to, int32_t words) {
    const int32_t all = kPivots * words;
    const Ub<int32_t> sums = as<int32_t>(measures_.weights), part = as<int32_t>(measures_.spare);
    const Ub<int32_t> pattern = part[kMostMaskWords];
    vec::fill(pattern, 0x11111111, all);
    bit_and(sums, masks_, pattern, all);
    for (int32_t bit = 1; bit < 4; ++bit) {
      vec::shift_right(as<uint32_t>(part), as<uint32_t>(masks_), bit, all);
      bit_and(part, part, pattern, all);
      vec::add(sums, sums, part, all);
    }
    for (int32_t bits = 4; bits < 32; bits *= 2) {
      vec::shift_right(part, sums, bits, all);
      vec::add(sums, sums, part, all);
      if (bits == 8) continue;
      vec::fill(pattern, bits == 4 ? 0x0F0F0F0F : 0xFF, all);
      bit_and(sums, sums, pattern, all);
    }
    const Ub<float> counts = measures_.spare;
    vec::cast(counts, sums, AscendC::RoundMode::CAST_NONE, all);
    const auto stride = static_cast<uint8_t>(words / kBlockWords);
    if (words > kRepeatWords) {
      AscendC::Add(counts, counts, counts[kRepeatWords],
                   static_cast<uint64_t>(words - kRepeatWords), kPivots,
                   AscendC::BinaryRepeatParams(1, 1, 1, stride, stride, stride));
      vec::barrier();
    }
    AscendC::WholeReduceSum(to, counts, smaller(words, kRepeatWords), kPivots, 1, 1, stride);
    vec::barrier();
  }

  __aicore__ inline static void bit_and(const Ub<int32_t>& to, const Ub<int32_t>& a,
                                        const Ub<int32_t>& b, int32_t words) {
    vec::bit_and(as<uint16_t>(to), as<uint16_t>(a), as<uint16_t>(b), 2 * words);
  }

  Measures& measures_;
  Ub<int32_t> masks_;
  Ub<float> lanes_;
};

}  // namespace ascend_ragged::sampling
