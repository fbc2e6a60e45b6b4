// Plans for the survey, the sort and the walks.
#pragma once

#include "../common/planning.h"
#include "walk_launch.h"

namespace ascend_ragged::grouping {

// Both planners fill in the sizes, and return the number of cores.
inline int64_t plan(Chip chip, SurveyLaunch& survey) {
  // Shares of 256 values keep different cores' bits in different blocks.
  constexpr int64_t kUnit = 256, kUnitNs = 180;
  chip.vector_cores = at_most(chip.vector_cores, kMaxSurveyCores);
  const int64_t units = ceil_div(survey.count, kUnit);
  survey.share = kUnit * ceil_div(units, cores_for(chip, units, kUnitNs));
  return ceil_div(survey.count, survey.share);
}

inline int64_t plan(const Chip& chip, SortLaunch& sort) {
  // Each bucket makes three transfers for each tile, which bounds how small tiles may be.
  constexpr int64_t kEdgesPerPiece = 22;
  constexpr int64_t kSmallestBucket = 256;
  const int64_t edges = sort.edges;
  int64_t buckets = clamp(edges / kSmallestBucket, 1, at_most(chip.vector_cores, kMaxBuckets));
  while (buckets > 1 && buckets * buckets * kEdgesPerPiece > edges) --buckets;
  sort.tile_edges = ceil_div(edges, round_up(ceil_div(edges, kSortTile), buckets));
  sort.sample_stride = ceil_div(edges, clamp(edges / 32, 1, at_most(64 * buckets, kSortTile)));
  sort.sample_count = ceil_div(edges, sort.sample_stride);
  return buckets;
}

inline int64_t cores_for_list(const Chip& chip, const ListLaunch& list) {
  constexpr int64_t kUnit = 256;
  return cores_for(chip, ceil_div(list.slots + list.queries, kUnit), list.far_ids ? 2500 : 450);
}

// A walk that `dots` keeps no totals, so it has room for more columns, but pads each head.
template <typename Launch>
void plan_chunks(Launch& launch) {
  const int32_t most = launch.dots ? 2 * kMaxChunk : kMaxChunk;
  const int32_t parts = ceil_div(launch.depth, most),
                room = at_least(launch.depth, launch.dots ? 4 : 1);
  launch.chunk_depth = parts == 1 ? launch.depth : round_up(ceil_div(launch.depth, parts), 16);
  launch.chunk_heads = parts == 1 ? at_most(launch.heads, most / room) : 1;
}

// `Buffers` are those of the walk's Math. The caches get the rest of UB, which may be negative.
// Returns the number of strips.
template <typename Buffers, typename Launch>
int64_t plan_walk(const Chip& chip, Launch& launch) {
  const int32_t caches = (launch.far_width > 0) + (launch.shares_width > 0);
  // Rows that need no cache come in longer batches, if they are narrow.
  const bool is_narrow = !launch.far_ids && Features(launch).widest_pitch() <= 16;
  launch.batch_slots = is_narrow && !launch.numbers ? 1024 : row_gather::kBatch;
  const auto free_bytes = [&] {
    launch.window_rows =
        launch.own_width + launch.out_width > 0 ? Buffers(launch).window_rows() : 1;
    const Tables tables(launch);
    const int64_t id_words = launch.sorting && launch.far_ids ? 21 : launch.far_ids ? 13 : 10;
    const int64_t totals = launch.window_rows * (4 + bytes_of(launch.type)) + 16;
    constexpr int64_t kSmallBufferBytes = 6144;
    return chip.ub_bytes - Buffers(launch).ub_bytes() - 2 * tables.starts[kOut] -
           4 * id_words * launch.batch_slots - totals * at_least(tables.columns(0).pitch, 8) -
           row_gather::kBusyLinesBytes - at_least(caches, 1) * row_gather::kGathererBytes -
           kSmallBufferBytes;
  };
  // A strip has several tiles, so that loading one overlaps the work on another.
  int64_t most = caches ? 128 : clamp(launch.slots / chip.vector_cores / 4, 64, 1024);
  if (launch.dots && Features(launch).chunks() > 1) most = 1;  // A tile's results are one run.
  most = largest_that(most, [&](int32_t edges) {
    launch.tile_edges = edges;
    return Buffers(launch).fits_instructions() && free_bytes() >= caches * row_gather::kCacheBytes;
  });
  launch.tile_edges = ceil_div(launch.batch_slots, ceil_div(launch.batch_slots, most));
  launch.cache_bytes = free_bytes() / at_least(caches, 1);
  constexpr int64_t kLongestStrip = 8192;  // Keeps the running sums of a hub short.
  // Two strips to a core, dealt in turn, even out regions of large and small groups.
  const int64_t slots = at_least(launch.slots, 1), cores = chip.vector_cores;
  const bool is_even = launch.dots || slots / cores < 2048;
  const int64_t rounds = at_least(ceil_div(slots, kLongestStrip * cores), is_even ? 1 : 2);
  launch.strip_slots =
      at_least(ceil_div(slots, rounds * cores), at_most(8 * launch.tile_edges, 256));
  return ceil_div(slots, launch.strip_slots);
}

}  // namespace ascend_ragged::grouping
