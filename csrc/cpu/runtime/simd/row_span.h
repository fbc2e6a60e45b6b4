// Reduces adjacent rows that are no wider than a vector, column by column.
//
// A vector takes a power of two of rows, its span, and a step takes two vectors. So a few rows need
// one step however many they are, and no branch is mispredicted.
#pragma once

#include "csrc/cpu/runtime/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

// The error of a float sum grows with its length.
constexpr int kMostSpanSteps = 128;

// With `fills_vector`, the width divides a vector and the span is a constant.
template <typename Real, bool fills_vector = false>
class RowSpan {
  using Reals = Vector<Real>;

 public:
  // A span of fewer lanes is quicker to fold.
  explicit SIMD_INLINE RowSpan(int width, int most_lanes = kLanes<Real>)
      : width_(width), lanes_(width) {
    while (2 * lanes_ <= most_lanes) lanes_ *= 2;
  }

  SIMD_INLINE int width() const { return width_; }
  SIMD_INLINE int lanes() const { return fills_vector ? kLanes<Real> : lanes_; }
  SIMD_INLINE int step() const { return 2 * lanes(); }

  // Each lane of the span gets the reduction of its column in `size` elements. vector_at(offset)
  // may be asked for up to a vector past them, which is ignored.
  template <typename Reduction, typename VectorAt>
  SIMD_INLINE Reals reduce(int size, VectorAt vector_at) const {
    Reals first = broadcast<Real>(Reduction::kIdentity), second = first;
    int at = 0;
    for (; size - at > step(); at += step()) {
      first = Reduction::combine(first, vector_at(at));
      second = Reduction::combine(second, vector_at(at + lanes()));
    }
    const Mask<Real> numbers = lane_numbers<Real>();
    first = numbers < size - at ? Reduction::combine(first, vector_at(at)) : first;
    second = numbers + lanes() < size - at ? Reduction::combine(second, vector_at(at + lanes()))
                                           : second;
    Reals total = Reduction::combine(first, second);
    for (int distance = lanes() / 2; distance >= width_; distance /= 2) {
      const Mask<Real> partners = numbers + distance;
      total = Reduction::combine(
          total, permute<Real>(total, partners < lanes() ? partners : partners - lanes()));
    }
    return total;
  }

  // Whether `mask` is set in any lane of the span.
  SIMD_INLINE bool any(Mask<Real> mask) const {
    return any_lane(mask & (lane_numbers<Real>() < lanes()));
  }

 private:
  int width_, lanes_;
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
