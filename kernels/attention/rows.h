// Arithmetic on a tile's rows, or on some columns of them, where they lie.
#pragma once

#include "../grouping/slot_walk.h"
#include "../grouping/spreader.h"
#include "launch.h"

namespace ascend_ragged::attention {

using grouping::Rows, grouping::Tile, grouping::TileRows, grouping::write_positions;

struct Shape {
  int32_t rows, width;

  __aicore__ inline int32_t size() const { return rows * width; }
  __aicore__ inline uint8_t repeats() const { return static_cast<uint8_t>(rows); }
  __aicore__ inline uint64_t lanes(int32_t column) const {
    return smaller(width - column, kRepeatWords);
  }
};

// Dense rows are one run. Otherwise each row takes a repeat, for every 64 columns.
#define RAGGED_ON_ROWS(name, Instruction)                                                         \
  __aicore__ inline void name(const Rows& to, const Rows& a, const Rows& b, const Shape& shape) { \
    if (to.pitch == shape.width && a.pitch == shape.width && b.pitch == shape.width) {            \
      return vec::name(to.first, a.first, b.first, shape.size());                                 \
    }                                                                                             \
    const AscendC::BinaryRepeatParams strides(1, 1, 1, to.stride(), a.stride(), b.stride());      \
    for (int32_t column = 0; column < shape.width; column += kRepeatWords) {                      \
      AscendC::Instruction(to.first[column], a.first[column], b.first[column],                    \
                           shape.lanes(column), shape.repeats(), strides);                        \
    }                                                                                             \
    vec::barrier();                                                                               \
  }

RAGGED_ON_ROWS(add, Add)
RAGGED_ON_ROWS(sub, Sub)
RAGGED_ON_ROWS(mul, Mul)
RAGGED_ON_ROWS(div, Div)

#undef RAGGED_ON_ROWS

__aicore__ inline void copy(const Rows& to, const Rows& from, const Shape& shape) {
  const AscendC::UnaryRepeatParams strides(1, 1, to.stride(), from.stride());
  for (int32_t column = 0; column < shape.width; column += kRepeatWords) {
    AscendC::Adds(as<int32_t>(to.first[column]), as<int32_t>(from.first[column]), int32_t{0},
                  shape.lanes(column), shape.repeats(), strides);
  }
  vec::barrier();
}

template <typename Half>
__aicore__ inline void cast(const Rows& to, const Rows& from, const Shape& shape) {
  const AscendC::UnaryRepeatParams strides(1, 1, to.stride(), from.stride());
  for (int32_t column = 0; column < shape.width; column += kRepeatWords) {
    AscendC::Cast(to.first[column], as<Half>(from.first)[column], AscendC::RoundMode::CAST_NONE,
                  shape.lanes(column), shape.repeats(), strides);
  }
}

// Goes between dense rows of [heads, depth] and dense rows with a number for each head.
class Heads {
 public:
  // `spare` is a wide buffer.
  __aicore__ inline Heads(TPipe& pipe, const Buffers& buffers, int32_t heads, int32_t depth,
                          const Ub<float>& spare)
      : padded_heads_(buffers.padded_heads),
        width_(heads * depth),
        blocks_(depth / kBlockWords),
        parts_(blocks_) {
    if (depth == 0) return;
    while (parts_ % kBlockWords == 0) parts_ /= kBlockWords;
    const Ub<int32_t> edges = as<int32_t>(spare);
    const int32_t lanes = buffers.narrow, blocks = buffers.wide / kBlockWords;
    sum_offsets_ = scratch<int32_t>(pipe, lanes);
    write_positions(edges, sum_offsets_, padded_heads_, lanes);
    vec::min(sum_offsets_, sum_offsets_, heads - 1, lanes);
    vec::mul(edges, edges, heads, lanes);
    vec::add(sum_offsets_, sum_offsets_, edges, lanes);
    vec::mul(sum_offsets_, sum_offsets_, 4 * parts_, lanes);
    if (buffers.is_features) return;
    spreader = {kBlockWords, heads, depth, width_, padded_heads_, scratch<int32_t>(pipe, blocks)};
    spreader.write_offsets(blocks, buffers.tile, spare);
  }

  // to = each head's sum. Spoils `terms`, and an eighth as much of `spare`, which takes a number
  // for each head too. Both must have been written as far as whole repeats.
  __aicore__ inline void sum(const Ub<float>& to, const Ub<float>& terms, const Ub<float>& spare,
                             int32_t edges) const {
    Ub<float> sums = terms, free = spare;
    int32_t count = edges * width_;
    for (int32_t left = blocks_ * kBlockWords; left > parts_;
         left /= kBlockWords, count /= kBlockWords) {
      AscendC::BlockReduceSum(free, sums, ceil_div(count, kRepeatWords), kRepeatWords, 1, 1, 8);
      vec::barrier();
      const Ub<float> filled = free;
      free = sums;
      sums = filled;
    }
    const int32_t lanes = edges * padded_heads_;
    vec::gather(to, sums, sum_offsets_, 0, lanes);
    for (int32_t part = 1; part < parts_; ++part) {
      vec::gather(free, sums, sum_offsets_, 4 * part, lanes);
      vec::add(to, to, free, lanes);
    }
  }

  grouping::Spreader spreader = {};

 private:
  int32_t padded_heads_, width_, blocks_;
  int32_t parts_;  // What is left of a head once its blocks have been summed as often as they can.
  Ub<int32_t> sum_offsets_;
};

}  // namespace ascend_ragged::attention
