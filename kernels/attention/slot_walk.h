// The skeleton of every pass. For each tile of edges it loads the rows at both ends and those of
// the edges, has `Math` compute, and then folds the results by node and writes those of the edges.
#pragma once

#include "../common/poison.h"
#include "../common/row_gatherer.h"
#include "../grouping/totals.h"
#include "rows.h"
#include "slots.h"

namespace ascend_ragged::attention {

struct Tile {
  Ub<int32_t> nodes, numbers;  // Of the whole batch.
  int32_t first = 0;           // Within the batch.
  int32_t edges = 0;
  int32_t first_node = 0, node_count = 0;  // The nodes' own rows are loaded as one run.
};

struct TileRows {
  Rows window, neighbours, numbers, terms;
  Rows results, edge_results;
};

template <typename Math>
class SlotWalk {
 public:
  __aicore__ inline SlotWalk(TPipe& pipe, const Launch& args, const grouping::Result& result)
      : args_(args),
        buffers_(args),
        busy_(pipe),
        slots_(pipe, args),
        neighbours_(pipe, busy_,
                    {args.neighbours, args.neighbour_pitch > 0 ? args.neighbour_count : 0,
                     neighbour_bytes()},
                    neighbour_bytes(), args.cache_bytes),
        math_(pipe, args, buffers_),
        totals_(pipe, result, buffers_.window, false),
        results_(scratch<float>(pipe, larger(buffers_.results, 1))) {
    pipe.InitBuffer(in_, 2, 4 * buffers_.loaded);
    if (args.edge_out_pitch > 0) pipe.InitBuffer(out_, 2, 4 * buffers_.edge_results);
  }

  __aicore__ inline grouping::Ends run_strip(const grouping::Span& span, int64_t,
                                             int64_t head_slot) {
    const int64_t begin = span.begin, end = begin + span.rows;
    const bool folds = args_.out_pitch > 0;
    slots_.start(begin, end);
    fetched_ = 0;
    if (folds) {
      totals_.start({0, 0, args_.out_pitch, args_.out_pitch},
                    {node_at(begin - 1), node_at(begin), node_at(end - 1), node_at(end)});
    }
    Tile tile;
    do {
      // Ahead of `compute`, the work on the ids runs while the tile's rows are still loading.
      if (fetched_ == slots_.count()) next_batch();
      if (tile.edges > 0) compute(tile);
      const Tile next = fetch();
      if (tile.edges > 0 && args_.edge_out_pitch > 0) write_edges(tile);
      if (tile.edges > 0 && folds) totals_.add(tile.nodes, tile.first, results_, tile.edges);
      tile = next;
    } while (tile.edges > 0);
    return folds ? totals_.finish(head_slot) : grouping::Ends{};
  }

 private:
  __aicore__ inline int32_t neighbour_bytes() const {
    return 4 * larger(args_.neighbour_pitch, kBlockWords);
  }

  __aicore__ inline int32_t node_at(int64_t slot) const {
    return slot < 0 || slot == args_.slot_count ? grouping::kNoGroup : slots_.node_at(slot);
  }

  __aicore__ inline void next_batch() {
    slots_.next_batch();
    fetched_ = 0;
    if (slots_.count() > 0 && args_.neighbour_pitch > 0) {
      neighbours_.take_ids(slots_.neighbours(), Integers(args_.slots, 4), slots_.count());
      neighbours_.take_columns(0, neighbour_bytes());
    } else {
      order<HardEvent::V_S>();
    }
  }

  // The tile is empty once the strip has been fetched.
  __aicore__ inline Tile fetch() {
    Tile tile = {slots_.nodes(), slots_.numbers(), fetched_,
                 smaller(slots_.count() - fetched_, buffers_.tile)};
    if (tile.edges == 0) return tile;
    const Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    if (args_.own_pitch > 0) {
      find_window(tile);
      load(as<float>(raw)[buffers_.window_at],
           global<float>(args_.own)[int64_t{tile.first_node} * args_.own_pitch],
           tile.node_count * args_.own_pitch);
    }
    for (int32_t is_term = 0; is_term < 2; ++is_term) {
      const int32_t bytes = 4 * (is_term ? args_.term_pitch : args_.number_pitch);
      if (bytes == 0) continue;
      WordReader numbers(tile.numbers);
      RowLoader rows(raw[4 * (is_term ? buffers_.terms_at : buffers_.numbers_at)],
                     global<uint8_t>(is_term ? args_.edge_terms : args_.edge_numbers), bytes,
                     bytes);
      for (int32_t i = 0; i < tile.edges; ++i)
        rows.copy(i, int64_t{numbers.at(tile.first + i)} * bytes);
      rows.flush();
    }
    if (args_.neighbour_pitch > 0) {
      neighbours_.load(raw, tile.first, tile.edges);
      neighbours_.fill_in(raw, tile.first, tile.edges);
    }
    in_.EnQue(raw);
    slots_.request_batch();
    fetched_ += tile.edges;
    return tile;
  }

  // Cuts the tile short where its nodes have so few edges that their rows would not fit.
  __aicore__ inline void find_window(Tile& tile) const {
    tile.first_node = tile.nodes.GetValue(tile.first);
    while (true) {
      tile.node_count =
          larger(tile.nodes.GetValue(tile.first + tile.edges - 1) - tile.first_node, 0) + 1;
      if (tile.node_count <= buffers_.window) return;
      tile.edges -= tile.edges / 2;
    }
  }

  __aicore__ inline void compute(const Tile& tile) {
    Ub<float> raw = in_.DeQue<float>();
    const Ub<float> edge_results = args_.edge_out_pitch > 0 ? out_.AllocTensor<float>() : results_;
    vec::barrier();
    // A part that the pass does without is given the address of the first.
    math_.compute(tile,
                  {{raw[args_.own_pitch > 0 ? buffers_.window_at : 0], args_.own_pitch},
                   {raw, args_.neighbour_pitch},
                   {raw[args_.number_pitch > 0 ? buffers_.numbers_at : 0], args_.number_pitch},
                   {raw[args_.term_pitch > 0 ? buffers_.terms_at : 0], args_.term_pitch},
                   {results_, args_.out_pitch},
                   {edge_results, args_.edge_out_pitch}});
    in_.FreeTensor(raw);
    if (args_.edge_out_pitch > 0) out_.EnQue(edge_results);
  }

  __aicore__ inline void write_edges(const Tile& tile) {
    const int32_t bytes = 4 * args_.edge_out_pitch;
    Ub<uint8_t> raw = out_.DeQue<uint8_t>();
    WordReader numbers(tile.numbers);
    RowStorer rows(raw, global<uint8_t>(args_.edge_out), bytes, bytes);
    for (int32_t i = 0; i < tile.edges; ++i)
      rows.copy(i, int64_t{numbers.at(tile.first + i)} * bytes);
    rows.flush();
    out_.FreeTensor(raw);
  }

  const Launch& args_;
  Buffers buffers_;
  BusyLines busy_;
  Slots slots_;
  RowGatherer neighbours_;
  Math math_;
  grouping::StripTotals totals_;
  Ub<float> results_;
  InQueue in_;
  OutQueue out_;
  int32_t fetched_ = 0;  // Of the batch's edges.
};

struct OneChunk {
  int32_t pitch;

  __aicore__ inline grouping::Columns columns(int64_t) const { return {0, 0, pitch, pitch}; }
};

template <typename Math>
__aicore__ inline void run_pass(const Launch& args) {
  TPipe pipe;
  const grouping::Strips strips = {args.seams, args.slot_count, args.strip_slots, 1};
  const auto fold = args.pass == Pass::kMaxima ? grouping::Fold::kMax : grouping::Fold::kSum;
  const grouping::Result result = {args.out,
                                   args.partials,
                                   args.out_pitch,
                                   strips.count(),
                                   larger(args.out_pitch, kBlockWords),
                                   FloatType::kFloat32,
                                   fold,
                                   grouping::identity_of(fold)};
  if (args.phase == grouping::Phase::kSeams) {
    const OneChunk chunks = {args.out_pitch};
    grouping::SeamTotals<OneChunk> totals(pipe, result, chunks);
    walk_seams(pipe, strips, totals);
  } else if (global<int32_t>(args.slots).GetValue(0) < 0) {  // The graph had a bad id on this side.
    poison(pipe, args.out, int64_t{4} * args.nodes * args.out_pitch);
    poison(pipe, args.edge_out,
           4 * (args.self_loops ? args.slot_count : args.edges) * args.edge_out_pitch);
    grouping::NoStrips nothing;
    walk_strips(pipe, strips, nothing);
  } else {
    SlotWalk<Math> walk(pipe, args, result);
    walk_strips(pipe, strips, walk);
  }
}

}  // namespace ascend_ragged::attention
