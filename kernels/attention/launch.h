// What the attention kernels are given, and the UB that their tiles take.
//
// Each walks the slots of one side of a graph. The host packs all that a pass needs of a node into
// one row of 32-bit words, so that an edge costs one transfer. Each part is padded to blocks, and
// rows are cut off after the last part that the pass reads. Keys, values and edge_term have the
// `row_type`, and all else is float32.
//
//   a target's row   | score's operand | shift | total | delta | grad_out |
//   a source's row   | score's operand | value |                  GATv2 has only the first
#pragma once

#include "../grouping/walk_launch.h"

namespace ascend_ragged::attention {

using grouping::Fold, grouping::Phase;

constexpr int32_t kMostRowFloats = 255 * kBlockWords;  // An instruction's longest stride.

enum class Score : int32_t { kDot, kGat, kGatV2 };

enum class Pass : int32_t {
  kMaxima,    // out: each target's highest score
  kSums,      // out: | the sum of exp(score - shift) * value | that of exp(score - shift) |
  kWeights,   // edge_out: the weights
  kBySource,  // out: | the gradient of the score's operand | that of the value |
              // edge_out: for GAT, the gradient of bias
  kByTarget,  // out: | the same | GATv2's share of that of att |; edge_out: of bias or edge_term
  // For edge features, a node's row is its [heads, key_depth] of a table.
  kFeatureDots,  // edge_out: the row times the features
  kFeatureSums,  // out: the weights times the features
  kSpreadRows,   // edge_out: the weights times the row
};

// The walk's `terms` are edge_term or the features. Its `weights` are those of the features, or
// some of | bias | dropout | grad_weights |.
#define RAGGED_ATTENTION(FIELD, ENUM)              \
  RAGGED_WALK(FIELD, ENUM)                         \
  FIELD(GM_ADDR, att)                              \
  FIELD(int32_t, key_depth)                        \
  FIELD(int32_t, value_depth)                      \
  FIELD(float, scale) /* of a dot product */       \
  FIELD(float, slope) /* of leaky_relu, below 0 */ \
  ENUM(bool, has_bias)                             \
  ENUM(bool, has_dropout)                          \
  ENUM(bool, has_grad_weights)                     \
  ENUM(FloatType, row_type)                        \
  ENUM(Score, score)                               \
  ENUM(Pass, pass)
RAGGED_LAUNCH(Launch, RAGGED_ATTENTION);

// Sizes in floats.
struct Buffers {
  __aicore__ inline explicit Buffers(const Launch& args)
      : tile(args.tile_edges),
        padded_heads(round_up(args.heads, kBlockWords)),
        key_width(args.score == Score::kGat ? padded_heads : args.heads * args.key_depth),
        value_width(args.heads * args.value_depth),
        key_words(args.score == Score::kGat || args.row_type == FloatType::kFloat32
                      ? key_width
                      : round_up(key_width / 2, kBlockWords)),
        is_features(args.pass >= Pass::kFeatureDots),
        narrow(round_up(tile * padded_heads, kRepeatWords)),
        wide(round_up(tile * larger(larger(key_width, value_width), padded_heads), kRepeatWords) +
             kRepeatWords),
        leaky(round_up(args.score == Score::kDot ? 1 : tile * key_width, kRepeatWords)),
        own(is_features ? 0 : round_up(tile * args.own_width, kRepeatWords)),
        results(tile * args.out_width),
        widened(args.row_type == FloatType::kFloat32
                    ? 0
                    : tile * (value_width + 2 * args.heads * args.key_depth)) {}

  int32_t tile, padded_heads, key_width, value_width;
  int32_t key_words;  // Of the score's operand in a packed row.
  bool is_features;
  int32_t narrow, wide;  // A number, and a row, for each head and edge.
  int32_t leaky;         // The inputs of leaky_relu.
  int32_t own, results, widened;

  __aicore__ inline int32_t window_rows() const { return tile / 2 + 1; }
  // An instruction has at most 255 repeats.
  __aicore__ inline bool fits_instructions() const {
    return larger(wide, own) <= 255 * kRepeatWords && narrow <= 255 * kBlockWords;
  }

  __aicore__ inline int32_t ub_bytes() const {
    const int32_t arithmetic =
        is_features ? wide + wide / 4 + 11 * narrow
                    : wide + wide / 2 + 2 * leaky + 15 * narrow + key_width + own + 3 * own / 8;
    return 4 * (results + widened + arithmetic);
  }
};

}  // namespace ascend_ragged::attention
