// What the packed softmax's kernels are given, and the UB that their tiles take.
#pragma once

#include "../common/launch.h"

namespace ascend_ragged::packed_softmax {

constexpr int32_t kMaxTile = 12288;  // Elements; a tile is a whole number of repeats.
constexpr int32_t kMaxTileRows = 248;
constexpr int32_t kShortRow = 32;  // Rows up to this long can share a tile across sequences.

// What a row and a sequence cost beyond their elements, in elements.
constexpr int64_t kRowCost = 128;
constexpr int64_t kSequenceCost = 2048;

// The scale comes in three factors, so that float32 holds each. `prescale` multiplies the scores,
// or the products of y and y_grad. The other two multiply the scores' distances below their row's
// maximum, which keeps large scores accurate, or the gradient.
#define RAGGED_PACKED_SOFTMAX(FIELD, ENUM)                                        \
  FIELD(GM_ADDR, first)  /* x, or y */                                            \
  FIELD(GM_ADDR, second) /* y_grad */                                             \
  FIELD(GM_ADDR, out)                                                             \
  FIELD(GM_ADDR, sums) /* the running sums of the lengths, from 0 */              \
  FIELD(GM_ADDR, tallies)                                                         \
  FIELD(int64_t, elements)                                                        \
  FIELD(int64_t, sequences)                                                       \
  FIELD(int64_t, heads)                                                           \
  FIELD(int64_t, tally_share) /* 0 where every core checks all the sums itself */ \
  FIELD(int32_t, sum_bytes)                                                       \
  FIELD(int32_t, tile)                                                            \
  FIELD(float, prescale)                                                          \
  FIELD(float, scale)                                                             \
  FIELD(float, postscale)                                                         \
  ENUM(FloatType, type)                                                           \
  ENUM(bool, gradient)                                                            \
  ENUM(bool, causal)                                                              \
  ENUM(bool, batches_short_rows)
RAGGED_LAUNCH(Launch, RAGGED_PACKED_SOFTMAX);

// The size of each buffer that grows with the tile: the tile's own, or 0 where it is not needed.
struct Buffers {
  __aicore__ inline explicit Buffers(const Launch& launch)
      : inputs(launch.gradient ? 2 : 1),
        tile_bytes(launch.tile * bytes_of(launch.type)),
        widened_floats(launch.type == FloatType::kFloat32 ? 0 : launch.tile),
        product_floats(launch.gradient ? launch.tile : 0),
        block_floats(launch.tile / kBlockWords),
        batch_floats(launch.batches_short_rows ? launch.tile : 0) {}

  int32_t inputs, tile_bytes, widened_floats, product_floats, block_floats, batch_floats;

  __aicore__ inline int32_t ub_bytes() const {
    constexpr int32_t kFixedBytes = 38 * 1024;
    constexpr int32_t kBatchTableBytes = 5;  // For each float: the rows' places, and two masks.
    return 2 * (inputs + 1) * tile_bytes +
           4 * (inputs * widened_floats + product_floats + block_floats) +
           batch_floats * (4 * (inputs + 1) + kBatchTableBytes) + kFixedBytes;
  }
};

}  // namespace ascend_ragged::packed_softmax
