// What a walk over slots is given, and the UB that its tiles take.
#pragma once

#include "../common/row_gather_plan.h"
#include "launch.h"

namespace ascend_ragged::grouping {

// The slots are the rows of a Grouping, or an index with its `sorting`. With neither, they are the
// edges as they come, and nothing is folded. A table that a walk does without has a width of 0.
//
// A walk that `dots` takes the rows of `shares` at the `ids`. Its `edge_out` has a column for each
// part of each head, and no padding in UB.
#define RAGGED_WALK(FIELD, ENUM)                                                        \
  FIELD(GM_ADDR, ids)                                                                   \
  FIELD(GM_ADDR, far_ids)                                                               \
  FIELD(GM_ADDR, numbers)                                                               \
  FIELD(GM_ADDR, sorting)                                                               \
  FIELD(GM_ADDR, target_ids) /* a Grouping's, which are -1 if any was out of range */   \
  FIELD(GM_ADDR, far)                                                                   \
  FIELD(GM_ADDR, shares)                                                                \
  FIELD(GM_ADDR, own)                                                                   \
  FIELD(GM_ADDR, terms)                                                                 \
  FIELD(GM_ADDR, weights)                                                               \
  FIELD(GM_ADDR, edge_out)                                                              \
  FIELD(GM_ADDR, out) /* already holds what an empty group gets */                      \
  FIELD(GM_ADDR, partials)                                                              \
  FIELD(GM_ADDR, seams)                                                                 \
  FIELD(int64_t, slots)                                                                 \
  FIELD(int64_t, edges) /* the slots beyond these are spare loops */                    \
  FIELD(int64_t, groups)                                                                \
  FIELD(int64_t, far_rows)                                                              \
  FIELD(int64_t, strip_slots)                                                           \
  FIELD(int32_t, id_bytes)                                                              \
  FIELD(int32_t, far_id_bytes)                                                          \
  FIELD(int32_t, far_width)                                                             \
  FIELD(int32_t, shares_width)                                                          \
  FIELD(int32_t, own_width)                                                             \
  FIELD(int32_t, terms_width)                                                           \
  FIELD(int32_t, weights_width)                                                         \
  FIELD(int32_t, edge_out_width)                                                        \
  FIELD(int32_t, out_width)                                                             \
  FIELD(int32_t, heads)                                                                 \
  FIELD(int32_t, depth)                                                                 \
  FIELD(int32_t, chunk_heads)                                                           \
  FIELD(int32_t, chunk_depth)                                                           \
  FIELD(int32_t, batch_slots) /* whose ids are in UB at a time */                       \
  FIELD(int32_t, tile_edges)                                                            \
  FIELD(int32_t, window_rows) /* groups whose own rows, or results, are in UB */        \
  FIELD(int32_t, cache_bytes)                                                           \
  ENUM(bool, dots)                                                                      \
  ENUM(bool, self_loops)                                                                \
  ENUM(bool, of_ptr)  /* the ids come from boundaries, and `sorting` is their survey */ \
  ENUM(bool, divides) /* `out` is divided by the totals instead of taking them */       \
  ENUM(FloatType, type)                                                                 \
  ENUM(Fold, fold)                                                                      \
  ENUM(Phase, phase)

// Lists the slots of an index with its `sorting`. Results whose address is null are left out. With
// `of_ptr`, `ids` are boundaries without the first, and `ranks` then gets each row's group.
#define RAGGED_LIST_GROUPS(FIELD, ENUM)                                 \
  RAGGED_WALK(FIELD, ENUM)                                              \
  FIELD(GM_ADDR, ranks) /* for each query, how many ids lie below it */ \
  FIELD(GM_ADDR, order)                                                 \
  FIELD(GM_ADDR, sorted_ids)                                            \
  FIELD(GM_ADDR, sorted_far_ids)                                        \
  FIELD(int64_t, queries)                                               \
  FIELD(int32_t, result_bytes)
RAGGED_LAUNCH(ListLaunch, RAGGED_LIST_GROUPS);
constexpr int32_t kListTile = 1024;

// Tables have a row for each far end, for each group, or for each edge. Those before kEdgeOut are
// loaded. kWeights has a column for each head.
enum Table : int32_t { kFar, kShares, kOwn, kTerms, kWeights, kEdgeOut, kOut, kTables };

// A row of [heads, depth] that is too wide for a tile is cut into chunks: whole heads if one fits,
// or else parts of a head.
constexpr int32_t kMaxChunk = 1024;

struct Chunk {
  int64_t first_head, first_column;
  int32_t heads, depth;

  __aicore__ inline int32_t columns() const { return heads * depth; }
};

struct Features {
  template <typename Launch>
  __aicore__ inline explicit Features(const Launch& args)
      : heads(args.heads),
        depth(args.depth),
        chunk_heads(args.chunk_heads),
        chunk_depth(args.chunk_depth),
        type(args.type) {}

  int64_t heads, depth;
  int32_t chunk_heads, chunk_depth;
  FloatType type;

  __aicore__ inline int32_t size() const { return bytes_of(type); }
  __aicore__ inline int64_t parts() const { return ceil_div(depth, chunk_depth); }
  __aicore__ inline int64_t chunks() const { return ceil_div(heads, chunk_heads) * parts(); }
  // Elements from one row to the next in UB, for rows of `count`.
  __aicore__ inline int32_t pitch_for(int32_t count) const {
    return round_up(count, kBlockBytes / size());
  }
  __aicore__ inline int32_t widest_pitch() const { return pitch_for(chunk_heads * chunk_depth); }

  __aicore__ inline Chunk chunk(int64_t number) const {
    const int64_t head = number / parts() * chunk_heads, within = number % parts() * chunk_depth;
    return {head, head * depth + within, fitting(heads - head, chunk_heads),
            fitting(depth - within, chunk_depth)};
  }
};

// Where each table lies in GM and in a tile.
struct Tables {
  template <typename Launch>
  __aicore__ inline explicit Tables(const Launch& args)
      : features(args),
        dots(args.dots),
        addresses{args.far, args.shares, args.own, args.terms, args.weights, args.edge_out},
        widths{args.far_width,     args.shares_width,   args.own_width, args.terms_width,
               args.weights_width, args.edge_out_width, args.out_width} {
    for (int32_t table = 0; table < kOut; ++table) {
      const int32_t rows = table == kOwn ? args.window_rows : args.tile_edges;
      const int32_t floats = round_up(rows * columns(0, table).pitch, kRepeatWords);
      starts[table + 1] = starts[table] + floats * features.size();
    }
  }

  Features features;
  bool dots;
  GM_ADDR addresses[kOut];
  int32_t widths[kTables], starts[kTables] = {};

  __aicore__ inline int64_t row_bytes(int32_t table) const {
    return int64_t{widths[table]} * features.size();
  }

  // The first chunk is the widest. If it is the only one, the tables may have any widths.
  __aicore__ inline Columns columns(int64_t number, int32_t table = kOut) const {
    if (features.chunks() == 1 || widths[table] == 0)
      return {0, 0, widths[table], features.pitch_for(widths[table])};
    const Chunk chunk = features.chunk(number);
    const bool by_head = table == kWeights || (table == kEdgeOut && dots);
    const int64_t head = dots && features.parts() > 1 ? number : chunk.first_head;
    const int32_t count = by_head ? chunk.heads : chunk.columns();
    return {number, by_head ? head : chunk.first_column, count, features.pitch_for(count)};
  }
};

// What the gather-and-fold makes of an edge's far row f, its own row x (of `terms`, or else its
// group's of `own`) and its weight w. All but the first are for float32.
enum class Term : int32_t {
  kRow,              // w * f, or else x, or else 1
  kTie,              // 1 where w * f equals x, and 0 elsewhere
  kTiedShare,        // w times the far row of `shares` where w * x equals f
  kExpOfDifference,  // exp(x - f), or 0 where x is -inf
  kProduct,          // x * f
  kProductOrZero,    // x * f, or 0 where x is 0
};

#define RAGGED_FOLD(FIELD, ENUM) \
  RAGGED_WALK(FIELD, ENUM)       \
  ENUM(Term, term)
RAGGED_LAUNCH(FoldLaunch, RAGGED_FOLD);

// Sizes in floats.
struct FoldBuffers {
  __aicore__ inline explicit FoldBuffers(const FoldLaunch& args)
      : features(args),
        rows(round_up(args.tile_edges * features.widest_pitch(), kRepeatWords)),
        weights(args.weights_width > 0 ? args.tile_edges * features.pitch_for(args.chunk_heads)
                                       : 0),
        unit(args.depth % kBlockWords == 0 ? kBlockWords : 1),
        needs_spare(features.size() == 2 || args.own_width > 0 ||
                    args.far_width + args.terms_width == 0) {}

  Features features;
  int32_t rows, weights;
  int32_t unit;  // The floats that share a weight and move as one: a block, or a single one.
  bool needs_spare;

  __aicore__ inline int32_t window_rows() const {
    return larger(smaller(4096 / features.widest_pitch(), 256), 4);
  }
  // An instruction has at most 255 repeats.
  __aicore__ inline bool fits_instructions() const { return rows <= 255 * kRepeatWords; }
  __aicore__ inline int32_t ub_bytes() const {
    const int32_t weighing = weights > 0 ? rows + rows / unit + (1 + unit) * weights : 0;
    return 4 * (weighing + (needs_spare ? rows : 0)) + rows / 8;
  }
};

}  // namespace ascend_ragged::grouping
