// A grouping says how an index groups its edges. A survey finds out whether the ids are in order,
// and if they are not, a sample sort orders the edges. The host never learns which.
#pragma once

#include "../common/launch.h"

namespace ascend_ragged::grouping {

// Each survey core reports these bits in a block of its own, with the number of cores above them.
constexpr int32_t kDisordered = 1;  // A value falls, or lies outside its bounds.
constexpr int32_t kWideIds = 2;     // An id needs more than kKeyBits bits.
constexpr int32_t kFindingBits = 8;
constexpr int32_t kMaxSurveyCores = 64;
// Requests for one line of GM are served in turn, so readers share several copies of the reports.
constexpr int32_t kFindingsCopies = 4;
constexpr int32_t kFindingsCopyWords = kMaxSurveyCores * kBlockWords;

// The sort instructions take float keys. Integers from kFirstKey on, read as floats, are normal and
// keep their order, so a key holds kKeyBits bits exactly. Keys are sorted from the greatest down,
// so an id's key is kFirstKey + the largest id - its own.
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

// Where the parts of a grouping start, in 32-bit words. The survey's reports come first.
struct Layout {
  int64_t edges;

  // Bit i says that ids i and i + 1 differ. For an index that is in order.
  __aicore__ inline int64_t changes() const { return kFindingsCopies * kFindingsCopyWords; }
  // The sorted (key, edge) records of any other index.
  __aicore__ inline int64_t records() const { return changes() + whole_lines(edges / 32 + 1); }
  // The same edges as a plain list, with the sign bit set where an id is out of range.
  __aicore__ inline int64_t list() const { return records() + whole_lines(2 * edges); }
  // Enough for them all. grouping/__init__.py has this formula too.
  __aicore__ inline int64_t words() const { return 2560 + 3 * edges + edges / 32; }

  __aicore__ inline static int64_t whole_lines(int64_t words) {
    return round_up(words, kLineBytes / 4);
  }
};

// Values are in order if they never fall, and the first and the last lie within their bounds.
#define RAGGED_SURVEY(FIELD, ENUM)                                               \
  FIELD(GM_ADDR, values)                                                         \
  FIELD(GM_ADDR, grouping)                                                       \
  FIELD(GM_ADDR, samples)                                                        \
  FIELD(int64_t, count)                                                          \
  FIELD(int64_t, share) /* values for each core */                               \
  FIELD(int64_t, first_at_most)                                                  \
  FIELD(int64_t, last_at_least)                                                  \
  FIELD(int64_t, last_at_most)                                                   \
  FIELD(int64_t, sample_stride) /* 0 asks for neither samples nor change bits */ \
  FIELD(int32_t, value_bytes)
RAGGED_LAUNCH(SurveyLaunch, RAGGED_SURVEY);

// For both halves of the sort. Each core has a bucket.
#define RAGGED_SORT(FIELD, ENUM)                                                              \
  FIELD(GM_ADDR, index)                                                                       \
  FIELD(GM_ADDR, grouping)                                                                    \
  FIELD(GM_ADDR, samples)                                                                     \
  FIELD(GM_ADDR, tile_records) /* each tile's records, sorted */                              \
  FIELD(GM_ADDR, splits)       /* for each tile and bucket, the records before that bucket */ \
  FIELD(GM_ADDR, spare_records)                                                               \
  FIELD(int64_t, edges)                                                                       \
  FIELD(int64_t, largest_id)                                                                  \
  FIELD(int32_t, id_bytes)                                                                    \
  FIELD(int32_t, tile_edges)                                                                  \
  FIELD(int32_t, sample_count)                                                                \
  FIELD(int32_t, sample_stride) /* one sample is drawn from each stretch of this many edges */
RAGGED_LAUNCH(SortLaunch, RAGGED_SORT);

enum class Fold : int32_t { kSum, kMean, kMax, kMin, kLogSumExp };

// A chunk of a row's columns, and the elements from one such to the next in UB.
struct Columns {
  int64_t chunk, first;
  int32_t count, pitch;
};

// The two launches of a walk over groups; see walk.h.
enum class Phase : int32_t { kStrips, kSeams };

}  // namespace ascend_ragged::grouping
