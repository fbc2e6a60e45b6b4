// What the softmax kernel is given, the shape of its tiles, and the UB that they take.
#pragma once

#include "../grouping/launch.h"

namespace ascend_ragged::group_softmax {

constexpr int32_t kMaxChunkColumns = 128;
constexpr int32_t kBoundaryBatch = 1024;  // Entries of ptr that are in UB at a time.
constexpr int32_t kPartialFloats = 1024;  // Of each statistic, merged at a time.
// Rows up to this wide, or of whole blocks of floats, move as one run. Others are each padded to
// whole blocks, which makes the arithmetic cheaper by more than the extra bursts cost.
constexpr int32_t kMaxPackedColumns = 3;

#define RAGGED_GROUP_SOFTMAX(FIELD, ENUM)                                             \
  FIELD(GM_ADDR, values)   /* x, or y */                                              \
  FIELD(GM_ADDR, gradient) /* null for the softmax */                                 \
  FIELD(GM_ADDR, out)                                                                 \
  FIELD(GM_ADDR, grouping)                                                            \
  FIELD(GM_ADDR, ptr)   /* null for an index */                                       \
  FIELD(GM_ADDR, spill) /* the gathered rows of long groups */                        \
  FIELD(GM_ADDR, partials)                                                            \
  FIELD(GM_ADDR, seams)                                                               \
  FIELD(int64_t, rows)                                                                \
  FIELD(int64_t, columns)                                                             \
  FIELD(int64_t, strip_rows)                                                          \
  FIELD(int64_t, ptr_count)                                                           \
  FIELD(int32_t, ptr_bytes)                                                           \
  FIELD(int32_t, overrun_rows) /* how far a strip runs on to finish its last group */ \
  FIELD(int32_t, chunk_columns)                                                       \
  FIELD(int32_t, ordered_tile_rows)                                                   \
  FIELD(int32_t, permuted_tile_rows)                                                  \
  ENUM(bool, log) /* of the log-softmax */                                            \
  ENUM(FloatType, type)                                                               \
  ENUM(grouping::Phase, phase)
RAGGED_LAUNCH(Launch, RAGGED_GROUP_SOFTMAX);

// A launch, once the device knows whether the rows are in order.
struct Arguments : Launch {
  __aicore__ inline Arguments(const Launch& launch, bool is_permuted)
      : Launch(launch),
        permuted(is_permuted),
        packed(!permuted && (columns <= kMaxPackedColumns ||
                             (columns % kBlockWords == 0 && columns <= kMaxChunkColumns))),
        input_count(gradient == nullptr ? 1 : 2),
        tile_rows(permuted ? permuted_tile_rows : ordered_tile_rows) {}

  bool permuted;  // Row i of the computation is the row that the grouping's record i names.
  bool packed;    // Rows are not padded in UB.
  int32_t input_count, tile_rows;

  __aicore__ inline GM_ADDR input(int32_t i) const { return i == 0 ? values : gradient; }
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
    return larger(padded_tile_rows(), kBoundaryBatch);
  }
  // The reducer moves rows in units: whole blocks where the pitch allows, otherwise single floats.
  __aicore__ inline int32_t unit_floats() const {
    return pitch_of(0) % kBlockWords == 0 ? kBlockWords : 1;
  }
  __aicore__ inline int32_t units() const {
    return round_up(tile_floats() / unit_floats(), kRepeatWords);
  }
  // The reducer's two operands also serve as the spare buffers of its Ranks. They lie an odd number
  // of repeats apart, and so in different banks.
  __aicore__ inline int32_t value_floats() const {
    return round_up(larger(tile_floats(), 4 * padded_tile_rows()), 2 * kRepeatWords) + kRepeatWords;
  }
  __aicore__ inline int32_t moved_floats() const {
    return larger(tile_floats(), 2 * padded_tile_rows());
  }
  __aicore__ inline int32_t iota_words() const {
    return larger(larger(units(), boundary_capacity()), 2 * padded_tile_rows());
  }

  __aicore__ inline int32_t ub_bytes() const {
    const int32_t queues = 2 * (input_count + 1) * tile_floats() * raw_size();
    const int32_t widened = bytes_of(type) == 2 ? input_count * tile_floats() : 0;
    const int32_t reducer =
        value_floats() + moved_floats() + iota_words() + 7 * units() + 2 * padded_tile_rows();
    const int32_t cursor = boundary_capacity() + (permuted ? 4 * boundary_capacity() + 2 * tile_rows
                                                           : 3 * kBoundaryBatch);
    constexpr int32_t kSmallBuffers = 7680;
    return queues + 4 * (widened + reducer + cursor) + kSmallBuffers;
  }
};

}  // namespace ascend_ragged::group_softmax
