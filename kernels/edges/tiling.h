// Plans for the edge operators, which fetch a row of features for each edge.
#pragma once

#include "../common/planning.h"
#include "../common/row_gather_plan.h"

namespace ascend_ragged::edges {

constexpr int32_t kIdBatch = row_gather::kBatch;  // Edges whose ids are in UB at a time.
constexpr int32_t kMaxTileEdges = 128;
constexpr int64_t kMaxNodes = 1 << 30;  // The grouping's keys are then the ids themselves.

// A row too wide for a tile is cut into chunks: whole heads if one fits, or else parts of a head.
struct Tiling {
  int32_t chunk_heads;
  int32_t chunk_depth;
  int32_t tile_edges;
  int32_t cache_bytes;  // For each matrix whose rows are gathered.
  int32_t cores;
  int64_t strip_edges;
  int64_t strips;
  int64_t partial_bytes;
  int32_t seam_cores;
};

// The size of the tiles of a run of edges, made as even as their number allows.
inline int64_t even_tile_edges(int64_t run, int64_t fitting) {
  using namespace planning;
  return ceil_div(run, ceil_div(run, clamp(fitting, 1, kMaxTileEdges)));
}

inline Tiling plan_aggregate(const Chip& chip, int64_t edges, int64_t heads, int64_t depth,
                             FloatType type) {
  using namespace planning;
  constexpr int64_t kMaxChunk = 1024;
  constexpr int64_t kLongestStrip = 8192;  // Keeps the running sums of a hub short.
  constexpr int64_t kSeamNs = 500;
  const int64_t chunk_depth = at_most(depth, kMaxChunk);
  const int64_t chunk_heads = at_most(heads, kMaxChunk / chunk_depth);
  const int64_t size = bytes_of(type), widened = type == FloatType::kFloat32 ? 0 : 4;
  const int64_t pitch = round_up(chunk_heads * chunk_depth, kBlockBytes / size);
  const int64_t weights = round_up(chunk_heads, kBlockBytes / size);
  // Features are loaded twice over, multiplied, summed and stored. Weights are loaded twice over
  // and spread out.
  const int64_t spreading =
      depth % kBlockWords ? pitch : pitch / kBlockWords + kBlockWords * weights;
  const int64_t edge_bytes =
      pitch * (3 * size + widened + 8) + weights * (2 * size + widened) + 4 * spreading;
  constexpr int64_t kIdBytes = 17 * 4 * kIdBatch, kSmallBuffers = 3584;
  const int64_t budget = chip.ub_bytes - kIdBytes - kSmallBuffers - row_gather::kBusyLinesBytes -
                         row_gather::kGathererBytes - 3 * 4 * pitch;
  const int64_t tile_edges =
      even_tile_edges(kIdBatch, (budget - row_gather::kCacheBytes) / edge_bytes);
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
          static_cast<int32_t>(budget - tile_edges * edge_bytes),
          static_cast<int32_t>(at_most(strips * chunks, chip.vector_cores)),
          strip_edges,
          strips,
          chunks * 2 * strips * pitch * 4,
          static_cast<int32_t>(cores_for(chip, strips * chunks, kSeamNs))};
}

inline Tiling plan_dot(const Chip& chip, int64_t edges, int64_t heads, int64_t depth,
                       FloatType type) {
  using namespace planning;
  constexpr int64_t kMaxDepth = 1024;
  constexpr int64_t kIdBytes = 4 * 4 * kIdBatch, kSmallBuffers = 3584;
  constexpr int64_t kTotalsBytes = kBlockBytes * kIdBatch;  // For heads that come in parts.
  const int64_t budget = chip.ub_bytes - kIdBytes - kSmallBuffers - row_gather::kBusyLinesBytes -
                         2 * row_gather::kGathererBytes - (depth > kMaxDepth ? kTotalsBytes : 0);
  const int64_t size = bytes_of(type), chunk_depth = at_most(depth, kMaxDepth);
  const int64_t stride = depth == 1 ? 1 : round_up(chunk_depth, kBlockWords);
  // Two rows are loaded twice over. Their terms take two buffers, and offsets if they must be moved
  // onto blocks. The sums take two buffers as well, and are stored twice over.
  const bool aligned = stride == chunk_depth && chunk_depth * size % kBlockBytes == 0;
  const int64_t loaded_bytes = 4 * size, term_bytes = aligned ? 8 : 12;
  const int64_t sum_bytes = 8 + 2 * size;
  // A chunk leaves room for at least one busy row of each matrix.
  const int64_t head_bytes =
      chunk_depth * (loaded_bytes + 2 * size) + stride * term_bytes + sum_bytes;
  const int64_t chunk_heads = depth > kMaxDepth ? 1 : at_most(heads, (budget - 1024) / head_bytes);
  const bool whole_rows = chunk_heads == heads && chunk_depth == depth;
  const int64_t pitch = round_up(chunk_heads * chunk_depth, kBlockBytes / size);
  const int64_t edge_bytes = pitch * loaded_bytes + chunk_heads * sum_bytes +
                             at_least(pitch, chunk_heads * stride) * term_bytes;
  const int64_t tile_edges =
      whole_rows
          ? even_tile_edges(kIdBatch / 2, (budget - 2 * row_gather::kCacheBytes) / edge_bytes)
          : 1;
  const int64_t strip_edges = at_least(ceil_div(edges, chip.vector_cores), tile_edges);
  const int64_t strips = ceil_div(edges, strip_edges);
  return {static_cast<int32_t>(chunk_heads),
          static_cast<int32_t>(chunk_depth),
          static_cast<int32_t>(tile_edges),
          static_cast<int32_t>((budget - tile_edges * edge_bytes) / 2),
          static_cast<int32_t>(strips),
          strip_edges,
          strips,
          0,
          0};
}

}  // namespace ascend_ragged::edges
