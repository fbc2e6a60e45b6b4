// The plan for edge_dot.
#pragma once

#include "../grouping/tiling.h"
#include "launch.h"

namespace ascend_ragged::edges {

// Returns the number of cores.
inline int64_t plan(const Chip& chip, DotLaunch& launch) {
  launch.chunk_depth = at_most(launch.depth, grouping::kMaxChunk);
  launch.tile_edges = 1;
  const int64_t most_heads = launch.depth > grouping::kMaxChunk ? 1 : launch.heads;
  // A chunk leaves room for at least one busy row of each matrix.
  launch.chunk_heads = largest_that(most_heads, [&](int32_t heads) {
    launch.chunk_heads = heads;
    const DotBuffers buffers(launch);
    return buffers.ub_bytes() + 2 * buffers.side_bytes <= chip.ub_bytes;
  });
  const auto cache_bytes = [&] { return (chip.ub_bytes - DotBuffers(launch).ub_bytes()) / 2; };
  grouping::plan_tiles(launch, Features(launch).chunks() == 1 ? 128 : 1, kIdBatch / 2,
                       [&] { return cache_bytes() >= row_gather::kCacheBytes; });
  launch.cache_bytes = cache_bytes();
  launch.strip_edges = at_least(ceil_div(launch.edges, chip.vector_cores), launch.tile_edges);
  return ceil_div(launch.edges, launch.strip_edges);
}

}  // namespace ascend_ragged::edges
