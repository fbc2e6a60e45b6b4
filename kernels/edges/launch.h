// What the edge kernels are given, and the UB that their tiles take.
#pragma once

#include "../common/row_gather_plan.h"
#include "../grouping/launch.h"

namespace ascend_ragged::edges {

constexpr int32_t kIdBatch = row_gather::kBatch;  // Edges whose ids are in UB at a time.
constexpr int32_t kMaxChunk = 1024;               // Columns, or for edge_dot those of one head.
constexpr int32_t kSmallBufferBytes = 4096;

#define RAGGED_EDGES(FIELD, ENUM)                                           \
  FIELD(GM_ADDR, src_index)                                                 \
  FIELD(GM_ADDR, dst_index)                                                 \
  FIELD(GM_ADDR, out)                                                       \
  FIELD(int64_t, edges)                                                     \
  FIELD(int64_t, sources)                                                   \
  FIELD(int64_t, targets)                                                   \
  FIELD(int64_t, heads)                                                     \
  FIELD(int64_t, depth)                                                     \
  FIELD(int64_t, strip_edges)                                               \
  FIELD(int32_t, src_bytes)                                                 \
  FIELD(int32_t, dst_bytes)                                                 \
  FIELD(int32_t, chunk_heads)                                               \
  FIELD(int32_t, chunk_depth)                                               \
  FIELD(int32_t, tile_edges)                                                \
  FIELD(int32_t, cache_bytes) /* for each matrix whose rows are gathered */ \
  ENUM(FloatType, type)

#define RAGGED_EDGE_AGGREGATE(FIELD, ENUM) \
  RAGGED_EDGES(FIELD, ENUM)                \
  FIELD(GM_ADDR, weight)                   \
  FIELD(GM_ADDR, value)                    \
  FIELD(GM_ADDR, grouping)                 \
  FIELD(GM_ADDR, partials)                 \
  FIELD(GM_ADDR, seams)                    \
  ENUM(grouping::Phase, phase)
RAGGED_LAUNCH(AggregateLaunch, RAGGED_EDGE_AGGREGATE);

#define RAGGED_EDGE_DOT(FIELD, ENUM) \
  RAGGED_EDGES(FIELD, ENUM)          \
  FIELD(GM_ADDR, query)              \
  FIELD(GM_ADDR, key)
RAGGED_LAUNCH(DotLaunch, RAGGED_EDGE_DOT);

// A row of features, [heads, depth], that is too wide for a tile is cut into chunks: whole heads if
// one fits, or else parts of a head.
struct Chunk {
  int64_t first_head;
  int64_t first_column;
  int32_t heads, depth;
  bool begins_heads, ends_heads;

  __aicore__ inline int32_t columns() const { return heads * depth; }
};

struct Features {
  int64_t heads, depth;
  int32_t chunk_heads, chunk_depth;
  FloatType type;

  __aicore__ inline int32_t size() const { return bytes_of(type); }
  __aicore__ inline int64_t row_bytes() const { return heads * depth * size(); }
  __aicore__ inline int64_t parts() const { return ceil_div<int64_t>(depth, chunk_depth); }
  __aicore__ inline int64_t chunks() const {
    return ceil_div<int64_t>(heads, chunk_heads) * parts();
  }
  // Elements from one row to the next in UB, for rows of `count`.
  __aicore__ inline int32_t pitch_for(int32_t count) const {
    return round_up(count, kBlockBytes / size());
  }
  __aicore__ inline int32_t widest_pitch() const { return pitch_for(chunk_heads * chunk_depth); }
  __aicore__ inline int32_t widest_bytes() const { return chunk_heads * chunk_depth * size(); }

  __aicore__ inline Chunk chunk(int64_t number) const {
    const int64_t head = number / parts() * chunk_heads, within = number % parts() * chunk_depth;
    return {head,
            head * depth + within,
            fitting(heads - head, chunk_heads),
            fitting(depth - within, chunk_depth),
            within == 0,
            within + chunk_depth >= depth};
  }
};

template <typename Launch>
__aicore__ inline Features features_of(const Launch& launch) {
  return {launch.heads, launch.depth, launch.chunk_heads, launch.chunk_depth, launch.type};
}

struct AggregateBuffers {
  __aicore__ inline explicit AggregateBuffers(const AggregateLaunch& launch)
      : features(features_of(launch)),
        floats(round_up(launch.tile_edges * features.widest_pitch(), kRepeatWords)),
        weight_floats(launch.tile_edges * features.pitch_for(features.chunk_heads)),
        unit(features.depth % kBlockWords == 0 ? kBlockWords : 1) {}

  Features features;
  int32_t floats, weight_floats;  // In a tile.
  int32_t unit;  // The floats that share a weight and move as one: a block, or a single one.

  // Without the cache.
  __aicore__ inline int32_t ub_bytes() const {
    const int32_t size = features.size(), inputs = floats + weight_floats;
    const int32_t loaded = 2 * inputs * size + (size == 2 ? 4 * inputs : 0);
    const int32_t products = floats + floats / unit + (unit == 1 ? 0 : kBlockWords * weight_floats);
    const int32_t sums = floats * (4 + size) + 3 * 4 * features.widest_pitch();
    return loaded + 4 * products + sums + 17 * 4 * kIdBatch + row_gather::kBusyLinesBytes +
           row_gather::kGathererBytes + kSmallBufferBytes;
  }
};

struct DotBuffers {
  __aicore__ inline explicit DotBuffers(const DotLaunch& launch)
      : features(features_of(launch)),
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
