// What the attention kernels are given, and the UB that their tiles take.
//
// Each walks the slots of one side of a graph. The host packs all that a pass needs of a node into
// one row of float32, so that an edge costs one transfer. A number for each head is padded to
// blocks, and rows are cut off after the last part that the pass reads.
//
//   a target's row   | score's operand | shift | total | delta | grad_out |
//   a source's row   | score's operand | value |                  GATv2 has only the first
#pragma once

#include "../common/row_gather_plan.h"
#include "../grouping/launch.h"

namespace ascend_ragged::attention {

constexpr int32_t kSlotBatch = row_gather::kBatch;     // Slots whose ids are in UB at a time.
constexpr int32_t kMostRowFloats = 255 * kBlockWords;  // An instruction's longest stride.

enum class Score : int32_t { kDot, kGat, kGatV2 };

enum class Pass : int32_t {
  kMaxima,    // out: each target's highest score
  kSums,      // out: | the sum of exp(score - shift) * value | that of exp(score - shift) |
  kWeights,   // edge_out: the weights
  kBySource,  // out: | the gradient of the score's operand | that of the value |
  kByTarget,  // out: | the same | GATv2's share of that of att |; edge_out: of bias or edge_term
  // For edge features, a node's row is its [heads, key_depth] of a table.
  kFeatureDots,  // edge_out: the row times the features
  kFeatureSums,  // out: the weights times the features
  kSpreadRows,   // edge_out: the weights times the row
};

// Pitches count floats, and are 0 for what a pass does without.
#define RAGGED_ATTENTION(FIELD, ENUM)                                                       \
  FIELD(GM_ADDR, slots)                                                                     \
  FIELD(GM_ADDR, own)                                                                       \
  FIELD(GM_ADDR, neighbours)                                                                \
  FIELD(GM_ADDR, edge_numbers) /* some of | bias | keep | grad_weights |, or the weights */ \
  FIELD(GM_ADDR, edge_terms)   /* edge_term, or the features */                             \
  FIELD(GM_ADDR, att)                                                                       \
  FIELD(GM_ADDR, out)                                                                       \
  FIELD(GM_ADDR, edge_out)                                                                  \
  FIELD(GM_ADDR, partials)                                                                  \
  FIELD(GM_ADDR, seams)                                                                     \
  FIELD(int64_t, slot_count)                                                                \
  FIELD(int64_t, strip_slots)                                                               \
  FIELD(int32_t, edges)                                                                     \
  FIELD(int32_t, nodes)                                                                     \
  FIELD(int32_t, neighbour_count)                                                           \
  FIELD(int32_t, heads)                                                                     \
  FIELD(int32_t, key_depth)                                                                 \
  FIELD(int32_t, value_depth)                                                               \
  FIELD(int32_t, own_pitch)                                                                 \
  FIELD(int32_t, neighbour_pitch)                                                           \
  FIELD(int32_t, number_pitch)                                                              \
  FIELD(int32_t, term_pitch)                                                                \
  FIELD(int32_t, out_pitch)                                                                 \
  FIELD(int32_t, edge_out_pitch)                                                            \
  FIELD(int32_t, tile_edges)                                                                \
  FIELD(int32_t, cache_bytes)                                                               \
  FIELD(float, factor)                                                                      \
  ENUM(bool, has_bias)                                                                      \
  ENUM(bool, has_keep)                                                                      \
  ENUM(bool, has_grad_weights)                                                              \
  ENUM(bool, self_loops)                                                                    \
  ENUM(Score, score)                                                                        \
  ENUM(Pass, pass)                                                                          \
  ENUM(grouping::Phase, phase)
RAGGED_LAUNCH(Launch, RAGGED_ATTENTION);

// Sizes in floats.
struct Buffers {
  __aicore__ inline explicit Buffers(const Launch& args)
      : tile(args.tile_edges),
        window(tile / 2 + 1),
        padded_heads(round_up(args.heads, kBlockWords)),
        key_width(args.score == Score::kGat ? padded_heads : args.heads * args.key_depth),
        value_width(args.heads * args.value_depth),
        is_features(args.pass >= Pass::kFeatureDots),
        narrow(round_up(tile * padded_heads, kRepeatWords)),
        wide(round_up(tile * larger(larger(key_width, value_width), padded_heads), kRepeatWords) +
             kRepeatWords),
        numbers_at(tile * args.neighbour_pitch),
        terms_at(numbers_at + tile * args.number_pitch),
        window_at(terms_at + tile * args.term_pitch),
        loaded(window_at + window * args.own_pitch),
        own(is_features ? 0 : round_up(tile * args.own_pitch, kRepeatWords)),
        results(tile * args.out_pitch),
        folded((2 * window + 3) * args.out_pitch),
        edge_results(tile * args.edge_out_pitch) {}

  int32_t tile, window;  // Edges, and the most nodes that they may span.
  int32_t padded_heads, key_width, value_width;
  bool is_features;
  int32_t narrow, wide;                             // A number, and a row, for each head and edge.
  int32_t numbers_at, terms_at, window_at, loaded;  // In a tile as it is loaded.
  int32_t own, results, folded, edge_results;

  // An instruction has at most 255 repeats.
  __aicore__ inline bool fits_instructions() const {
    return larger(wide, own) <= 255 * kRepeatWords && narrow <= 255 * kBlockWords;
  }

  // Without the cache.
  __aicore__ inline int32_t ub_bytes() const {
    const int32_t arithmetic =
        is_features ? wide + wide / 4 + 11 * narrow
                    : 3 * wide + wide / 2 + 15 * narrow + key_width + own + 3 * own / 8;
    constexpr int32_t kSmallBufferBytes = 4096;
    return 4 * (2 * (loaded + edge_results) + results + folded + arithmetic + 10 * kSlotBatch) +
           row_gather::kBusyLinesBytes + row_gather::kGathererBytes + kSmallBufferBytes;
  }
};

}  // namespace ascend_ragged::attention
