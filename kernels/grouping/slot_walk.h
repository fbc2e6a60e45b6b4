// The walk over slots. For each tile of edges it loads the rows at both ends and those of the
// edges, has `Math` compute, folds its results by group, and writes those of the edges.
#pragma once

#include "../common/poison.h"
#include "../common/row_gatherer.h"
#include "findings.h"
#include "slots.h"

namespace ascend_ragged::grouping {

// A tile's rows of one table. They hold floats only if the table does.
struct Rows {
  Ub<float> first;
  int32_t pitch;  // 0 gives every edge the same row.

  __aicore__ inline Rows from(int32_t column) const { return {first[column], pitch}; }
  __aicore__ inline uint8_t stride() const { return static_cast<uint8_t>(pitch / kBlockWords); }
};

struct TileRows {
  Rows far, shares, own, terms, weights, edge_out;
  Chunk chunk;
};

template <typename Math, typename Launch>
class SlotWalk {
 public:
  __aicore__ inline SlotWalk(TPipe& pipe, const Launch& args, const Tables& tables,
                             const Result& result, bool permuted)
      : args_(args),
        tables_(tables),
        size_(bytes_of(args.type)),
        busy_(pipe),
        slots_(pipe, args, permuted),
        far_{gatherer(pipe, kFar), gatherer(pipe, kShares)},
        far_tables_(args.shares_width > 0 ? 2 : args.far_width > 0),
        math_(pipe, args),
        totals_(pipe, result, args.window_rows) {
    pipe.InitBuffer(in_, 2, larger(tables.starts[kEdgeOut], kBlockBytes));
    if (args.edge_out_width > 0)
      pipe.InitBuffer(out_, 2, tables.starts[kOut] - tables.starts[kEdgeOut]);
  }

  __aicore__ inline Ends run_strip(const Span& span, int64_t chunk, int64_t head_slot) {
    const int64_t begin = span.begin, end = begin + span.rows;
    const bool folds = args_.out_width > 0;
    chunk_ = tables_.features.chunk(chunk);
    for (int32_t table = 0; table < kTables; ++table)
      columns_[table] = tables_.columns(chunk, table);
    slots_.start(span);
    if (folds) totals_.start(columns_[kOut], slots_.group_across(begin), slots_.group_across(end));
    Tile tile;
    do {
      // Ahead of `compute`, the work on the ids runs while the tile's rows are still loading.
      if (left_.edges == 0) next_batch();
      Ub<float> raw;
      if (tile.edges > 0) compute(tile, raw = in_.DeQue<float>());
      const Tile next = fetch();
      if (tile.edges > 0) {
        if (args_.edge_out_width > 0) write_edges(tile);
        if (folds) totals_.add(tile.nodes, tile.first, math_.results(), tile.edges);
        vec::barrier();
        in_.FreeTensor(raw);
      }
      tile = next;
    } while (tile.edges > 0);
    return folds ? totals_.finish(head_slot) : Ends{};
  }

 private:
  __aicore__ inline bool is_at_own_end(int32_t table) const {
    return args_.dots && table == kShares;
  }

  __aicore__ inline RowGatherer gatherer(TPipe& pipe, Table table) {
    if (tables_.widths[table] == 0) return {pipe, busy_, {nullptr, 0, kLineBytes}, kLineBytes, 0};
    const int64_t rows = is_at_own_end(table) ? args_.groups : args_.far_rows;
    const RowMatrix matrix = {tables_.addresses[table], rows, tables_.row_bytes(table)};
    return {pipe, busy_, matrix, tables_.columns(0, table).count * size_, args_.cache_bytes};
  }

  __aicore__ inline void next_batch() {
    left_ = slots_.next_batch();
    if (far_tables_ == 0) order<HardEvent::V_S>();
    for (int32_t table = 0; table < far_tables_ && left_.edges > 0; ++table) {
      const bool own = is_at_own_end(table);
      const Integers ids(own ? args_.ids : args_.far_ids,
                         own ? args_.id_bytes : args_.far_id_bytes);
      far_[table].take_ids(own ? slots_.own() : slots_.far(), ids, left_.edges);
      far_[table].take_columns(columns_[table].first * size_, columns_[table].count * size_);
    }
  }

  // The tile is empty once the strip has been fetched.
  __aicore__ inline Tile fetch() {
    Tile tile = left_;
    tile.edges = smaller(left_.edges, args_.tile_edges);
    if (tile.edges == 0) return tile;
    const Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    if (args_.own_width > 0) find_window(tile);
    for (int32_t table = kOwn; table < kEdgeOut; ++table) {
      if (tables_.widths[table] > 0)
        move<Direction::kLoad>(raw[tables_.starts[table]], table, tile);
    }
    for (int32_t table = 0; table < far_tables_; ++table)
      far_[table].load(raw[tables_.starts[table]], tile.first, tile.edges);
    for (int32_t table = 0; table < far_tables_; ++table)
      far_[table].fill_in(raw[tables_.starts[table]], tile.first, tile.edges);
    in_.EnQue(raw);
    slots_.request_batch();
    left_.first += tile.edges;
    left_.edges -= tile.edges;
    return tile;
  }

  // Cuts the tile short where its nodes have so few edges that their rows would not fit.
  __aicore__ inline void find_window(Tile& tile) const {
    tile.first_node = tile.nodes.GetValue(tile.first);
    while (true) {
      tile.node_count =
          larger(tile.nodes.GetValue(tile.first + tile.edges - 1) - tile.first_node, 0) + 1;
      if (tile.node_count <= args_.window_rows) return;
      tile.edges -= tile.edges / 2;
    }
  }

  // Copies the rows of a tile's nodes or edges, as one run if they are consecutive.
  template <Direction kDirection>
  __aicore__ inline void move(const Ub<uint8_t>& rows, int32_t table, const Tile& tile) const {
    const Columns& columns = columns_[table];
    const Gm<uint8_t> matrix = global<uint8_t>(tables_.addresses[table])[columns.first * size_];
    const int64_t stride = tables_.row_bytes(table);
    const int32_t bytes = columns.count * size_,
                  count = table == kOwn ? tile.node_count : tile.edges;
    if (table == kOwn || tile.run >= 0) {
      const int64_t first = (table == kOwn ? tile.first_node : tile.run + tile.first) * stride;
      if (kDirection == Direction::kLoad)
        return load_padded_rows(rows, matrix[first], count, bytes, stride);
      if (args_.dots) return store(matrix[first], rows, count * bytes);
      return store_padded_rows(matrix[first], rows, count, bytes, stride);
    }
    WordReader numbers(tile.numbers);
    ScatteredRows<kDirection> mover(rows, matrix, bytes, columns.pitch * size_);
    for (int32_t i = 0; i < count; ++i) mover.copy(i, numbers.at(tile.first + i) * stride);
    mover.flush();
  }

  __aicore__ inline void compute(const Tile& tile, const Ub<float>& raw) {
    const Ub<float> edge_out = args_.edge_out_width > 0 ? out_.AllocTensor<float>() : raw;
    vec::barrier();
    math_.compute(
        tile, {rows_of(raw, kFar), rows_of(raw, kShares), rows_of(raw, kOwn), rows_of(raw, kTerms),
               rows_of(raw, kWeights), Rows{edge_out, columns_[kEdgeOut].pitch}, chunk_});
    if (args_.edge_out_width > 0) out_.EnQue(edge_out);
  }

  // A table that the walk does without is given the address of the first.
  __aicore__ inline Rows rows_of(const Ub<float>& raw, Table table) const {
    return {raw[tables_.widths[table] > 0 ? tables_.starts[table] / 4 : 0], columns_[table].pitch};
  }

  __aicore__ inline void write_edges(const Tile& tile) {
    Ub<uint8_t> raw = out_.DeQue<uint8_t>();
    move<Direction::kStore>(raw, kEdgeOut, tile);
    out_.FreeTensor(raw);
  }

  const Launch& args_;
  const Tables& tables_;
  int32_t size_;
  BusyLines busy_;
  Slots<Launch> slots_;
  RowGatherer far_[2];
  int32_t far_tables_;
  Math math_;
  StripTotals totals_;
  InQueue in_;
  OutQueue out_;
  Tile left_;  // What has not been fetched of the batch.
  Chunk chunk_ = {};
  Columns columns_[kTables] = {};
};

// Either launch of a walk. An id of a group that is out of range makes all results NaN.
template <typename Math, typename Launch>
__aicore__ inline void walk_slots(const Launch& args, float of_empty_groups) {
  TPipe pipe;
  const Tables tables(args);
  const Strips strips = {args.seams, args.slots, args.strip_slots, tables.features.chunks()};
  const int32_t pitch = larger(tables.columns(0).pitch, kBlockWords);
  const Result result = {args.out,  args.partials, args.out_width,  strips.count(), pitch,
                         args.type, args.fold,     of_empty_groups, args.divides};
  if (args.phase == Phase::kSeams) {
    SeamTotals totals(pipe, result, tables);
    return walk_seams(pipe, strips, totals);
  }
  const bool permuted = args.sorting != nullptr && read_findings(pipe, args.sorting) & kDisordered;
  const bool is_bad = args.numbers == nullptr
                          ? permuted && (args.of_ptr || has_bad_id(args.sorting, args.slots))
                          : global<int32_t>(args.ids).GetValue(0) < 0 ||
                                global<int32_t>(args.target_ids).GetValue(0) < 0;
  if (is_bad) {
    poison(pipe, args.out, args.groups * tables.row_bytes(kOut));
    poison(pipe, args.edge_out,
           (args.self_loops ? args.slots : args.edges) * tables.row_bytes(kEdgeOut));
    NoStrips nothing;
    walk_strips(pipe, strips, nothing);
  } else {
    SlotWalk<Math, Launch> walk(pipe, args, tables, result, permuted);
    walk_strips(pipe, strips, walk);
  }
}

}  // namespace ascend_ragged::grouping
