// What the sampling kernels are given. Rows of logits are cut into slices that fit in UB, and a
// row's slices pass what they found from one phase to the next through records in GM.
#pragma once

#include "../common/launch.h"

namespace ascend_ragged::sampling {

constexpr int32_t kMaxSlice = 4096;
constexpr int32_t kPivots = 16;
constexpr int64_t kMaxVocabulary = 1 << 24;                // Counts are kept in float32.
constexpr int32_t kMostGroups = kMaxSlice / kRepeatWords;  // In a shortlist; see shortlist.h.

// Whether a row's top-k is taken from a shortlist. The ties that it may keep need some room.
__aicore__ inline bool is_short(int64_t top_k, bool keep_ties, int32_t slices) {
  return top_k > 0 && top_k <= (keep_ties ? 50 : kMostGroups) && slices > 1 &&
         slices <= kMostGroups;
}

enum Phase : int32_t {
  kExtent,     // Each slice: its largest and smallest logit, and its leaders.
  kHistogram,  // Each slice: the mass and the count above each of the row's pivots.
  kCollect,  // Each slice: its logits between the pivots that bracket the cut, and their histogram.
  kSelect,   // Each row: the cut, found among those, and moved by min-p and min_tokens.
  kTally,    // Each slice: its mass above the cut, and its ties with it.
  kFinish,   // Each row: its token and log-probabilities. Or each slice: its filtered logits.
  kWholeRow,  // All of these within UB, where a row is one slice.
};

__aicore__ inline bool is_per_row(int32_t phase, bool draws) {
  return phase == kSelect || (phase == kFinish && draws);
}

// A row's records, in words for each slice: extent, tally, histogram and leaders, and for each of
// two lists of candidates a count and a histogram.
constexpr int32_t kRecordWordsPerSlice = 4 * kBlockWords + 6 * kPivots + kRepeatWords;

// A setting's tensor, unless it is null, replaces its number.
#define RAGGED_LOGITS(FIELD, ENUM)                                                   \
  FIELD(GM_ADDR, logits)                                                             \
  FIELD(GM_ADDR, out)                                                                \
  FIELD(GM_ADDR, workspace)                                                          \
  FIELD(GM_ADDR, uniform)  /* null for a filter */                                   \
  FIELD(GM_ADDR, logprobs) /* null unless they are wanted */                         \
  FIELD(GM_ADDR, top_tokens)                                                         \
  FIELD(GM_ADDR, top_logprobs)                                                       \
  FIELD(GM_ADDR, row_temperature)                                                    \
  FIELD(GM_ADDR, row_top_k)                                                          \
  FIELD(GM_ADDR, row_top_p)                                                          \
  FIELD(GM_ADDR, row_min_p)                                                          \
  FIELD(int64_t, rows)                                                               \
  FIELD(int64_t, vocabulary)                                                         \
  FIELD(int64_t, row_words) /* of workspace: the records, and two lists of logits */ \
  FIELD(int64_t, top_k)                                                              \
  FIELD(int32_t, min_tokens) /* at most the vocabulary */                            \
  FIELD(int32_t, top_n)                                                              \
  FIELD(int32_t, top_k_bytes)                                                        \
  FIELD(int32_t, slice_length)                                                       \
  FIELD(int32_t, slices)                                                             \
  FIELD(float, temperature)                                                          \
  FIELD(float, top_p)                                                                \
  FIELD(float, min_p)                                                                \
  ENUM(FloatType, type)                                                              \
  ENUM(bool, raw) /* log-probabilities are of the logits as given */                 \
  ENUM(bool, keep_ties)                                                              \
  ENUM(bool, min_p_first)                                                            \
  ENUM(bool, divides)     /* a filter divides by the temperature */                  \
  ENUM(bool, has_leaders) /* some row may need a shortlist */                        \
  ENUM(bool, by_row)      /* cores share the rows, and not the slices */             \
  ENUM(Phase, phase)                                                                 \
  ENUM(Phase, last_phase)
RAGGED_LAUNCH(LogitsLaunch, RAGGED_LOGITS);

// The next two kernels have a number or two for each row, and write a batch of them at a time.
constexpr int32_t kMaxBatch = 64;

#define RAGGED_TOPP_SAMPLE(FIELD, ENUM)                           \
  FIELD(GM_ADDR, cum_probs)                                       \
  FIELD(GM_ADDR, top_p)                                           \
  FIELD(GM_ADDR, uniform)                                         \
  FIELD(GM_ADDR, select_index)                                    \
  FIELD(GM_ADDR, select_range)                                    \
  FIELD(int64_t, rows)                                            \
  FIELD(int64_t, vocabulary)                                      \
  FIELD(int32_t, top_p_stride) /* 0 where all rows share one p */ \
  FIELD(int32_t, batch)                                           \
  ENUM(FloatType, type)
RAGGED_LAUNCH(ToppLaunch, RAGGED_TOPP_SAMPLE);

#define RAGGED_PHILOX(FIELD, ENUM) \
  FIELD(GM_ADDR, seeds)            \
  FIELD(GM_ADDR, offsets)          \
  FIELD(GM_ADDR, uniform)          \
  FIELD(int64_t, rows)             \
  FIELD(int32_t, batch)
RAGGED_LAUNCH(PhiloxLaunch, RAGGED_PHILOX);

// The kernels that score given tokens cut rows into slices of their own.
constexpr int32_t kScoreSliceBytes = 16384;
constexpr int32_t kScoreRun = kBlockWords * kRepeatWords;  // Slices are padded to whole runs.
constexpr int64_t kMaxScoredVocabulary = 1 << 24;  // A row's records then fit a slice's buffers.
constexpr int32_t kSliceRecordWords = 4;           // Its largest logit, and three sums.

enum SummaryField : int32_t { kBestLogit, kLogTotal, kEntropy, kVariance, kSummaryWords };

enum ScorePhase : int32_t {
  kSumSlices,
  kMergeSlices,
  kSumAndMerge,  // Each core takes whole rows.
};

// The rows lie in three dimensions, with strides in elements.
#define RAGGED_SCORED_ROWS(FIELD, ENUM)                                  \
  FIELD(GM_ADDR, logits)                                                 \
  FIELD(GM_ADDR, tokens)                                                 \
  FIELD(GM_ADDR, row_temperature) /* unless null, replaces the number */ \
  FIELD(GM_ADDR, summary)                                                \
  FIELD(int64_t, rows)                                                   \
  FIELD(int64_t, vocabulary)                                             \
  FIELD(int64_t, listed) /* tokens a row */                              \
  FIELD(int64_t, inner_size)                                             \
  FIELD(int64_t, middle_size)                                            \
  FIELD(int64_t, inner_stride)                                           \
  FIELD(int64_t, middle_stride)                                          \
  FIELD(int64_t, outer_stride)                                           \
  FIELD(int32_t, token_bytes)                                            \
  FIELD(int32_t, slice_length)                                           \
  FIELD(int32_t, slices)                                                 \
  FIELD(float, temperature)                                              \
  ENUM(FloatType, type)

#define RAGGED_SCORES(FIELD, ENUM)                                 \
  RAGGED_SCORED_ROWS(FIELD, ENUM)                                  \
  FIELD(GM_ADDR, logprobs)                                         \
  FIELD(GM_ADDR, entropy)                                          \
  FIELD(GM_ADDR, records) /* [rows, kSliceRecordWords, slices] */  \
  FIELD(int32_t, moments) /* 1 for the entropy, 2 with variance */ \
  ENUM(bool, with_entropy)                                         \
  ENUM(ScorePhase, phase)
RAGGED_LAUNCH(ScoresLaunch, RAGGED_SCORES);

#define RAGGED_SCORE_GRADIENT(FIELD, ENUM)       \
  RAGGED_SCORED_ROWS(FIELD, ENUM)                \
  FIELD(GM_ADDR, grad_logprobs)                  \
  FIELD(GM_ADDR, grad_entropy) /* may be null */ \
  FIELD(GM_ADDR, out)
RAGGED_LAUNCH(ScoreGradientLaunch, RAGGED_SCORE_GRADIENT);

}  // namespace ascend_ragged::sampling
