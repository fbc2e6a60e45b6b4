// What the softmax kernel is given, and the shape of its tiles.
#pragma once

#include "../common/floats.h"
#include "tiling.h"

namespace ascend_ragged::device {

struct Arguments {
  GM_ADDR inputs[2];  // x, or y and its gradient.
  GM_ADDR out;
  GM_ADDR boundaries;  // ptr, or for an index the survey's change bits.
  GM_ADDR records;     // The sort's (key, edge) records.
  GM_ADDR edges;       // The same edges as a plain list.
  GM_ADDR spill;
  GM_ADDR partials;
  GM_ADDR seams;
  int64_t rows, columns, strip_rows;
  int64_t ptr_count;  // 0 for an index.
  int32_t overrun_rows, ptr_bytes, input_count, chunk_columns, tile_rows;
  FloatType type;
  bool packed;    // Rows are not padded in UB.
  bool permuted;  // Row i of the computation is the row that record i names.

  __aicore__ inline int64_t strips() const { return ceil_div(rows, strip_rows); }
  __aicore__ inline int64_t chunks() const { return ceil_div<int64_t>(columns, chunk_columns); }
  __aicore__ inline int32_t columns_of(int64_t chunk) const {
    return fitting(columns - chunk * chunk_columns, chunk_columns);
  }
  // Whether a row takes half a block as it is read and written, and a whole one in float32.
  __aicore__ inline bool half_blocks() const {
    return !packed && bytes_of(type) == 2 && columns <= kBlockWords;
  }
  // Floats from one row to the next in UB.
  __aicore__ inline int32_t pitch_of(int64_t chunk) const {
    if (packed) return chunk_columns;
    if (half_blocks()) return kBlockWords;
    return round_up(columns_of(chunk), kBlockBytes / bytes_of(type));
  }
  // The bytes that a float takes as it is read and written.
  __aicore__ inline int32_t raw_size() const { return half_blocks() ? 4 : bytes_of(type); }
  __aicore__ inline int32_t tile_floats() const {
    return round_up(tile_rows * pitch_of(0), kRepeatWords);
  }
  __aicore__ inline int32_t padded_tile_rows() const {
    return round_up(tile_rows + kBlockWords, kRepeatWords);
  }
  __aicore__ inline int32_t boundary_capacity() const {
    return larger(padded_tile_rows(), graph::kBoundaryBatch);
  }
};

// Rows [begin, begin + rows) of the computation.
struct Span {
  int64_t begin;
  int32_t rows;
};

}  // namespace ascend_ragged::device
