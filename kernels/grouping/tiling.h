// Plans for finding out how an index groups its edges: a survey, and a sample sort if need be.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::grouping {

// Each survey core reports these bits in a block of its own.
constexpr int32_t kDisordered = 1;  // A value falls, or lies outside its bounds.
constexpr int32_t kWideIds = 2;     // An id needs more than kKeyBits bits.
// Requests for one line of GM are served in turn, so readers share several copies of the reports.
constexpr int32_t kFindingsCopies = 4;
constexpr int32_t kLineWords = 128;

// The sort instructions take float keys. Integers from kFirstKey on, read as floats, are normal and
// keep their order, so a key holds kKeyBits bits exactly.
constexpr int32_t kKeyBits = 30;
constexpr int32_t kHashBits = kKeyBits - 1;  // Of a wide id; see wide_keys.h.
constexpr int32_t kFirstKey = 0x01000000;
constexpr int32_t kBadKey = 0x00800000;  // For ids out of range, which therefore sort last.
constexpr float kBadKeyAsFloat = 1.17549435e-38f;

constexpr int32_t kSurveyTile = 2048;
constexpr int32_t kSortTile = 3072;
constexpr int32_t kSplitsPerTile = kRepeatWords;
constexpr int32_t kMaxBuckets = kSplitsPerTile - 1;
constexpr int64_t kMaxEdges = 0x7FFFFFFF;  // A record holds its edge's number in an int32.

struct SurveyTiling {
  int32_t cores;
  int64_t share;  // Values for each core.
  int64_t findings_bytes;
};

struct SortTiling {
  int32_t buckets;  // One for each core.
  int32_t tile_edges;
  int32_t tiles;
  int32_t samples;
  int64_t sample_stride;  // One sample is drawn from each stretch of this many edges.
};

inline SurveyTiling plan_survey(const Chip& chip, int64_t values) {
  using namespace planning;
  // Shares of 256 values keep different cores' bits in different blocks.
  constexpr int64_t kUnit = 256, kUnitNs = 180;
  const int64_t units = ceil_div(at_least(values, 1), kUnit);
  const int64_t share = kUnit * ceil_div(units, cores_for(chip, units, kUnitNs));
  const int64_t cores = ceil_div(values, share);
  return {static_cast<int32_t>(cores), share,
          kFindingsCopies * round_up(cores * kBlockWords, kLineWords) * 4};
}

inline SortTiling plan_sort(const Chip& chip, int64_t edges) {
  using namespace planning;
  // Each bucket makes three transfers for each tile, which bounds how small tiles may be.
  constexpr int64_t kEdgesPerPiece = 22;
  constexpr int64_t kSmallestBucket = 256;
  int64_t buckets = clamp(edges / kSmallestBucket, 1, at_most(chip.vector_cores, kMaxBuckets));
  while (buckets > 1 && buckets * buckets * kEdgesPerPiece > edges) --buckets;
  const int64_t tile_edges = ceil_div(edges, round_up(ceil_div(edges, kSortTile), buckets));
  const int64_t wanted_samples = clamp(edges / 32, 1, at_most(64 * buckets, kSortTile));
  const int64_t stride = ceil_div(edges, wanted_samples);
  return {static_cast<int32_t>(buckets), static_cast<int32_t>(tile_edges),
          static_cast<int32_t>(ceil_div(edges, tile_edges)),
          static_cast<int32_t>(ceil_div(edges, stride)), stride};
}

}  // namespace ascend_ragged::grouping
