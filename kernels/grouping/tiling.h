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

}  // namespace ascend_ragged::grouping
