// What edge_dot's kernel is given, and the UB that its tiles take.
#pragma once

#include "../grouping/walk_launch.h"

namespace ascend_ragged::edges {

using grouping::Chunk;
using grouping::Features;

constexpr int32_t kIdBatch = row_gather::kBatch;  // Edges whose ids are in UB at a time.
constexpr int32_t kSmallBufferBytes = 4096;

#define RAGGED_EDGE_DOT(FIELD, ENUM)                \
  FIELD(GM_ADDR, query)                             \
  FIELD(GM_ADDR, key)                               \
  FIELD(GM_ADDR, src_index)                         \
  FIELD(GM_ADDR, dst_index)                         \
  FIELD(GM_ADDR, out)                               \
  FIELD(int64_t, edges)                             \
  FIELD(int64_t, sources)                           \
  FIELD(int64_t, targets)                           \
  FIELD(int64_t, heads)                             \
  FIELD(int64_t, depth)                             \
  FIELD(int64_t, strip_edges)                       \
  FIELD(int32_t, src_bytes)                         \
  FIELD(int32_t, dst_bytes)                         \
  FIELD(int32_t, chunk_heads)                       \
  FIELD(int32_t, chunk_depth)                       \
  FIELD(int32_t, tile_edges)                        \
  FIELD(int32_t, cache_bytes) /* for each matrix */ \
  ENUM(FloatType, type)
RAGGED_LAUNCH(DotLaunch, RAGGED_EDGE_DOT);

struct DotBuffers {
  __aicore__ inline explicit DotBuffers(const DotLaunch& launch)
      : features(launch),
        pitch(features.widest_pitch()),
        stride(features.depth == 1 ? 1 : round_up(features.chunk_depth, kBlockWords)),
        side_bytes(launch.tile_edges * pitch * features.size()),
        floats(round_up(launch.tile_edges * larger(pitch, features.chunk_heads * stride),
                        kRepeatWords)),
        results(round_up(launch.tile_edges * features.chunk_heads, kRepeatWords)),
        totals(features.parts() > 1 ? kBlockWords * kIdBatch : results),
        realigns(launch.tile_edges * features.chunk_heads > 1 &&
                 (stride != features.chunk_depth || pitch != features.chunk_heads * stride)) {}

  Features features;
  int32_t pitch,
      stride;          // From one row to the next as it is loaded, and from head to head in a sum.
  int32_t side_bytes;  // A tile's rows at one end of its edges.
  int32_t floats, results, totals;
  bool realigns;  // Whether the heads must be moved so that each starts on a block.

  // Without the two caches.
  __aicore__ inline int32_t ub_bytes() const {
    const int32_t queues = 2 * (2 * side_bytes + results * features.size());
    return queues + 4 * ((realigns ? 3 : 2) * floats + results + totals) + 4 * 4 * kIdBatch +
           row_gather::kBusyLinesBytes + 2 * row_gather::kGathererBytes + kSmallBufferBytes;
  }
};

}  // namespace ascend_ragged::edges
