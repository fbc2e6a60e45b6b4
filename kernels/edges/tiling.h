// Plans for the edge operators, which fetch a row of features for each edge.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::edges {

constexpr int32_t kIdBatch = 256;  // Edges whose ids are in UB at a time.
constexpr int32_t kMaxTileEdges = 128;
constexpr int64_t kMaxNodes = 1 << 30;  // The grouping's keys are then the ids themselves.

// A row too wide for a tile is cut into chunks: whole heads if one fits, or else parts of a head.
struct Tiling {
  int32_t chunk_heads;
  int32_t chunk_depth;
  int32_t tile_edges;
  int32_t cores;
  int64_t strip_edges;
  int64_t strips;
  int64_t partial_bytes;
  int32_t seam_cores;
};

inline Tiling plan_aggregate(const Chip& chip, int64_t edges, int64_t heads, int64_t depth) {
  using namespace planning;
  constexpr int64_t kMaxChunk = 1024;
  constexpr int64_t kLongestStrip = 8192;  // Keeps the running sums of a hub short.
  constexpr int64_t kSeamNs = 500;
  const int64_t chunk_depth = at_most(depth, kMaxChunk);
  const int64_t chunk_heads = at_most(heads, kMaxChunk / chunk_depth);
  const int64_t pitch = round_up(chunk_heads * chunk_depth, 16);
  // Five tile-sized buffers of features, three of weights, and what spreads the weights out.
  const int64_t weights = round_up(chunk_heads, 16);
  const int64_t spreading =
      depth % kBlockWords ? pitch : pitch / kBlockWords + kBlockWords * weights;
  const int64_t edge_bytes = 4 * (5 * pitch + 3 * weights + spreading);
  const int64_t tile_edges =
      clamp((chip.ub_bytes - 20480 - 20 * pitch) / edge_bytes, 1, kMaxTileEdges);
  // Two strips to a core, dealt in turn, even out regions of large and small targets.
  const int64_t rounds = edges / chip.vector_cores < 8 * kIdBatch ? 1 : 2;
  const int64_t wanted = round_up(
      at_least(ceil_div(edges, kLongestStrip), rounds * chip.vector_cores), chip.vector_cores);
  const int64_t strip_edges = at_least(ceil_div(edges, wanted), at_most(8 * tile_edges, kIdBatch));
  const int64_t strips = ceil_div(edges, strip_edges);
  const int64_t chunks = ceil_div(heads, chunk_heads) * ceil_div(depth, chunk_depth);
  return {static_cast<int32_t>(chunk_heads),
          static_cast<int32_t>(chunk_depth),
          static_cast<int32_t>(tile_edges),
          static_cast<int32_t>(at_most(strips * chunks, chip.vector_cores)),
          strip_edges,
          strips,
          chunks * 2 * strips * pitch * 4,
          static_cast<int32_t>(cores_for(chip, strips * chunks, kSeamNs))};
}

inline Tiling plan_dot(const Chip& chip, int64_t edges, int64_t heads, int64_t depth) {
  using namespace planning;
  constexpr int64_t kMaxDepth = 1024;
  const int64_t floats = (chip.ub_bytes - 8192) / 4 / 9 / kRepeatWords * kRepeatWords;
  const int64_t chunk_depth = at_most(depth, kMaxDepth);
  const int64_t padded_depth = round_up(chunk_depth, kBlockWords);
  const int64_t chunk_heads = depth > kMaxDepth ? 1 : at_most(heads, floats / padded_depth);
  const bool whole_rows = chunk_heads == heads && chunk_depth == depth;
  const int64_t tile_edges =
      whole_rows ? clamp(floats / round_up(heads * padded_depth, 16), 1, kMaxTileEdges) : 1;
  const int64_t strip_edges = at_least(ceil_div(edges, chip.vector_cores), tile_edges);
  const int64_t strips = ceil_div(edges, strip_edges);
  return {static_cast<int32_t>(chunk_heads),
          static_cast<int32_t>(chunk_depth),
          static_cast<int32_t>(tile_edges),
          static_cast<int32_t>(strips),
          strip_edges,
          strips,
          0,
          0};
}

}  // namespace ascend_ragged::edges
