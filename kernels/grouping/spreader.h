// Gives each column of a tile's rows of [heads, depth] the number of its edge and head.
#pragma once

#include "../common/vector.h"

namespace ascend_ragged::grouping {

// For i from 0 on: rows[i] = i / width, and columns[i] = i % width.
__aicore__ inline void write_positions(const Ub<int32_t>& rows, const Ub<int32_t>& columns,
                                       int32_t width, int32_t count) {
  order<HardEvent::V_S>();
  vec::write_iota(columns, count);
  vec::quotients(rows, columns, width, count);
  vec::mul(rows, rows, width, count);
  vec::sub(columns, columns, rows, count);
  vec::quotients(rows, rows, width, count);
}

// Fills a block with each number.
__aicore__ inline void to_blocks(const Ub<float>& to, const Ub<float>& numbers, int32_t count) {
  constexpr int32_t kAtOnce = 255 * kBlockWords;
  for (int32_t first = 0; first < count; first += kAtOnce) {
    const auto repeats = static_cast<uint8_t>(smaller(count - first, kAtOnce) / kBlockWords);
    AscendC::Brcb(to[first * kBlockWords], numbers[first], repeats,
                  AscendC::BrcbRepeatParams(1, 8));
  }
  vec::barrier();
}

struct Spreader {
  int32_t unit;  // The floats that share a number and move as one: a block, or a single one.
  int32_t heads, depth, pitch, number_pitch;
  Ub<int32_t> offsets;  // For each unit of a tile, where its number lies.

  __aicore__ inline void write_offsets(int32_t units, int32_t most_edges,
                                       const Ub<float>& spare) const {
    const Ub<int32_t> edges = as<int32_t>(spare);
    write_positions(edges, offsets, pitch / unit, units);
    vec::quotients(offsets, offsets, depth / unit, units);
    vec::min(offsets, offsets, heads - 1, units);
    vec::min(edges, edges, most_edges - 1, units);
    vec::mul(edges, edges, number_pitch, units);
    vec::add(offsets, offsets, edges, units);
    vec::mul(offsets, offsets, 4 * unit, units);
  }

  // `blocks` has room for a unit for each number.
  __aicore__ inline void spread(const Ub<float>& to, const Ub<float>& numbers,
                                const Ub<float>& blocks, int32_t edges) const {
    if (unit == 1) return vec::gather(to, numbers, offsets, 0, edges * pitch);
    to_blocks(blocks, numbers, edges * number_pitch);
    vec::gather_blocks(to, blocks, offsets, edges * pitch / kBlockWords);
  }
};

}  // namespace ascend_ragged::grouping
