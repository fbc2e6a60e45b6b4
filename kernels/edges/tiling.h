// Plans for the edge operators, which fetch a row of features for each edge.
#pragma once

#include "../grouping/tiling.h"
#include "launch.h"

namespace ascend_ragged::edges {

constexpr int64_t kMaxTileEdges = 128;

// Takes the largest tiles that leave room for the caches and cut a `run` of edges evenly.
template <typename Buffers, typename Launch>
void plan_tiles(const Chip& chip, Launch& launch, int64_t most, int64_t run, int32_t caches) {
  const int64_t fitting = largest_that(most, [&](int32_t edges) {
    launch.tile_edges = edges;
    return Buffers(launch).ub_bytes() + caches * row_gather::kCacheBytes <= chip.ub_bytes;
  });
  launch.tile_edges = ceil_div(run, ceil_div(run, fitting));
  launch.cache_bytes = (chip.ub_bytes - Buffers(launch).ub_bytes()) / caches;
}

inline grouping::WalkPlan plan(const Chip& chip, AggregateLaunch& launch) {
  launch.chunk_depth = at_most(launch.depth, kMaxChunk);
  launch.chunk_heads = at_most(launch.heads, kMaxChunk / launch.chunk_depth);
  plan_tiles<AggregateBuffers>(chip, launch, kMaxTileEdges, kIdBatch, 1);
  const Features features = features_of(launch);
  const auto sizes =
      grouping::plan_totals(chip, launch.edges, at_most(8 * launch.tile_edges, kIdBatch),
                            features.chunks(), features.widest_pitch());
  launch.strip_edges = sizes.strip_rows;
  return sizes;
}

// Returns the number of cores.
inline int64_t plan(const Chip& chip, DotLaunch& launch) {
  launch.chunk_depth = at_most(launch.depth, kMaxChunk);
  launch.tile_edges = 1;
  const int64_t most_heads = launch.depth > kMaxChunk ? 1 : launch.heads;
  // A chunk leaves room for at least one busy row of each matrix.
  launch.chunk_heads = largest_that(most_heads, [&](int32_t heads) {
    launch.chunk_heads = heads;
    const DotBuffers buffers(launch);
    return buffers.ub_bytes() + 2 * buffers.side_bytes <= chip.ub_bytes;
  });
  const bool whole_rows = features_of(launch).chunks() == 1;
  plan_tiles<DotBuffers>(chip, launch, whole_rows ? kMaxTileEdges : 1, kIdBatch / 2, 2);
  launch.strip_edges = at_least(ceil_div(launch.edges, chip.vector_cores), launch.tile_edges);
  return ceil_div(launch.edges, launch.strip_edges);
}

}  // namespace ascend_ragged::edges
