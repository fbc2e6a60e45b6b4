// Plans for the survey and the sort.
#pragma once

#include "../common/planning.h"
#include "launch.h"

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
  return cores_for(chip, ceil_div(list.count + list.queries, kUnit), list.others ? 2500 : 300);
}

// For a walk that leaves one result for each group; see totals.h.
struct WalkPlan {
  int64_t strip_rows, cores, seam_cores;
  int64_t partial_bytes, seam_bytes;
};

inline WalkPlan plan_totals(const Chip& chip, int64_t rows, int64_t shortest_strip, int64_t chunks,
                            int64_t widest_pitch) {
  constexpr int64_t kLongestStrip = 8192;  // Keeps the running sums of a hub short.
  constexpr int64_t kSeamNs = 500;
  // Two strips to a core, dealt in turn, even out regions of large and small groups.
  const int64_t cores = chip.vector_cores, rounds = rows / cores < 2048 ? 1 : 2;
  const int64_t wanted = round_up(at_least(ceil_div(rows, kLongestStrip), rounds * cores), cores);
  const int64_t strip_rows = at_least(ceil_div(rows, wanted), shortest_strip);
  const int64_t strips = ceil_div(rows, strip_rows), items = strips * chunks;
  return {strip_rows, at_most(items, cores), strips == 1 ? 0 : cores_for(chip, items, kSeamNs),
          items * 2 * widest_pitch * 4, strips * kBlockBytes};
}

}  // namespace ascend_ragged::grouping
