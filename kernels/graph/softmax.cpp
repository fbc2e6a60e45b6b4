// The softmax over groups of rows, and its gradient. No atomics: every call gives the same bits.
//
// A strip runs on a little to finish its last group. A group that crosses strips all the same
// consists of one strip's tail, any strips that it passes through, and one strip's head. Strip s
// keeps the statistics of its head in slot 2s of the partials and those of its tail in slot 2s + 1,
// so each such group's slots lie side by side.
#include "../common/record_window.h"
#include "../grouping/findings.h"
#include "softmax_tiles.h"

namespace ascend_ragged::device {

// The words of a strip's block in `seams`.
enum Seam { kHeadRows, kTailRows, kPassedThrough };

__aicore__ inline Span strip_span(const Arguments& args, int64_t strip) {
  const int64_t begin = strip * args.strip_rows;
  return {begin, static_cast<int32_t>(smaller(args.strip_rows, args.rows - begin))};
}

// Statistic 0 is the sum and 1 the shift.
__aicore__ inline Gm<float> partial(const Arguments& args, int64_t chunk, int32_t statistic,
                                    int64_t slot) {
  const int64_t plane = 2 * args.strips() * args.pitch_of(0);
  return global<float>(
      args.partials)[(2 * chunk + statistic) * plane + slot * args.pitch_of(chunk)];
}

class StripPass {
 public:
  __aicore__ inline StripPass(TPipe& pipe, const Arguments& args, SoftmaxTiles& tiles)
      : args_(args),
        tiles_(tiles),
        cursor_(pipe, args, tiles.reducer.iota()),
        seam_(scratch<int32_t>(pipe, kBlockWords)) {}

  __aicore__ inline void run(int64_t strip, int64_t chunk) {
    const Span span = strip_span(args_, strip);
    const int32_t first_boundary = cursor_.start(span);
    const bool passed_through = first_boundary > cursor_.reach();
    int32_t head_rows = passed_through ? span.rows : first_boundary;
    if (first_boundary <= args_.overrun_rows) head_rows = 0;
    if (head_rows > 0) {
      tiles_.sum_up({span.begin, head_rows});
      publish(chunk, 2 * strip);
    }
    const Span tail = finish_inner_groups();
    if (passed_through) tiles_.totals.reset(tiles_.pitch());
    if (tail.rows > 0 || passed_through) publish(chunk, 2 * strip + 1);
    if (chunk > 0) return;
    seam_.SetValue(kHeadRows, head_rows);
    seam_.SetValue(kTailRows, tail.rows);
    seam_.SetValue(kPassedThrough, passed_through ? 1 : 0);
    store_from_scalar(global<int32_t>(args_.seams)[strip * kBlockWords], seam_, kPassedThrough + 1);
  }

 private:
  // Returns the strip's tail, summed up. A tile of whole groups is computed a turn after its fetch.
  __aicore__ inline Span finish_inner_groups() {
    Tile next = {};
    while (true) {
      const Tile tile = next;
      const Cut cut = cursor_.next();
      // A gather keeps the scalar unit busy, so the vector unit gets its work first.
      if (!args_.permuted) next = prefetch(cut);
      if (tile.span.rows > 0) tiles_.compute(tile, true);
      if (args_.permuted) next = prefetch(cut);
      if (tile.span.rows > 0) tiles_.mover.write(tile);
      if (cut.kind == Cut::kWholeGroups) {
        tiles_.reducer.set_groups(cut);
        continue;
      }
      if (cut.span.rows > 0) tiles_.sum_up(cut.span);
      if (cut.kind != Cut::kLongGroup) return cut.span;
      tiles_.normalise(cut.span);
    }
  }

  __aicore__ inline Tile prefetch(const Cut& cut) {
    return cut.kind == Cut::kWholeGroups ? tiles_.mover.fetch(cut.span, false) : Tile{};
  }

  __aicore__ inline void publish(int64_t chunk, int64_t slot) {
    order<HardEvent::V_MTE3>();
    store(partial(args_, chunk, 0, slot), tiles_.totals.sum(), tiles_.pitch());
    if (!tiles_.is_gradient()) {
      store(partial(args_, chunk, 1, slot), tiles_.totals.shift(), tiles_.pitch());
    }
  }

  const Arguments& args_;
  SoftmaxTiles& tiles_;
  BoundaryCursor cursor_;
  Ub<int32_t> seam_;
};

class SeamPass {
 public:
  __aicore__ inline SeamPass(TPipe& pipe, const Arguments& args, SoftmaxTiles& tiles)
      : args_(args),
        tiles_(tiles),
        seams_(pipe, 64),
        sums_(scratch<float>(pipe, graph::kPartialFloats)),
        shifts_(scratch<float>(pipe, graph::kPartialFloats)) {
    seams_.open(global<int32_t>(args.seams), args.strips());
  }

  __aicore__ inline void run(int64_t strip, int64_t chunk) {
    const Span span = strip_span(args_, strip);
    const int32_t head_rows = seams_.word(strip, kHeadRows),
                  tail_rows = seams_.word(strip, kTailRows);
    for (int32_t at_tail = 0; at_tail < 2; ++at_tail) {
      const int32_t rows = at_tail ? tail_rows : head_rows;
      if (rows == 0) continue;
      merge_group_entering(strip + at_tail, chunk);
      tiles_.normalise({at_tail ? span.begin + span.rows - rows : span.begin, rows});
    }
  }

 private:
  // Every core that holds a piece of the group merges the same slots in the same order.
  __aicore__ inline void merge_group_entering(int64_t strip, int64_t chunk) {
    if (chunk == merged_chunk_ && first_strip_ < strip && strip <= last_strip_) return;
    merged_chunk_ = chunk;
    for (first_strip_ = strip - 1; seams_.word(first_strip_, kPassedThrough);) --first_strip_;
    for (last_strip_ = strip; seams_.word(last_strip_, kPassedThrough);) ++last_strip_;

    const int32_t pitch = tiles_.pitch();
    const int32_t batch = smaller(graph::kPartialFloats / pitch, args_.tile_rows);
    const Ub<float>& values = tiles_.reducer.values();
    tiles_.totals.reset(pitch);
    for (int64_t slot = 2 * first_strip_ + 1; slot <= 2 * last_strip_; slot += batch) {
      const int32_t rows = fitting(2 * last_strip_ + 1 - slot, batch);
      order<HardEvent::V_MTE2>();
      load(sums_, partial(args_, chunk, 0, slot), rows * pitch);
      if (!tiles_.is_gradient()) load(shifts_, partial(args_, chunk, 1, slot), rows * pitch);
      order<HardEvent::MTE2_V>();
      if (tiles_.is_gradient()) {
        vec::copy(values, sums_, rows * pitch);
      } else {
        tiles_.totals.exponentiate(shifts_, rows);
        vec::mul(values, values, sums_, rows * pitch);
      }
      tiles_.totals.add_values(rows);
    }
    tiles_.totals.settle();
  }

  const Arguments& args_;
  SoftmaxTiles& tiles_;
  RecordWindow<int32_t> seams_;
  Ub<float> sums_, shifts_;
  int64_t merged_chunk_ = -1, first_strip_ = 0, last_strip_ = 0;
};

struct NanPass {
  __aicore__ inline void run(int64_t strip, int64_t) { tiles.write_nan(strip_span(args, strip)); }

  const Arguments& args;
  SoftmaxTiles& tiles;
};

template <typename Pass>
__aicore__ inline void run_own_strips(Pass& pass, const Arguments& args, SoftmaxTiles& tiles) {
  const int64_t strips = args.strips();
  for (int64_t item = AscendC::GetBlockIdx(); item < strips * args.chunks();
       item += AscendC::GetBlockNum()) {
    tiles.set_chunk(item / strips);
    pass.run(item % strips, item / strips);
  }
}

}  // namespace ascend_ragged::device

// The parameters are those of Arguments and of graph::Tiling.
extern "C" __global__ __aicore__ void ragged_group_softmax(
    GM_ADDR first_input, GM_ADDR second_input, GM_ADDR out, GM_ADDR findings, GM_ADDR boundaries,
    GM_ADDR records, GM_ADDR edges, GM_ADDR spill, GM_ADDR partials, GM_ADDR seams, int64_t rows,
    int64_t columns, int64_t strip_rows, int64_t ptr_count, int32_t overrun_rows, int32_t ptr_bytes,
    int32_t input_count, int32_t chunk_columns, int32_t ordered_tile_rows,
    int32_t permuted_tile_rows, int32_t float_type, int32_t packs_rows, int32_t survey_cores,
    int32_t phase) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const bool disordered = read_findings(pipe, findings, survey_cores) & grouping::kDisordered;
  const bool permuted = disordered && ptr_count == 0;
  const Arguments args = {{first_input, second_input},
                          out,
                          boundaries,
                          records,
                          edges,
                          spill,
                          partials,
                          seams,
                          rows,
                          columns,
                          strip_rows,
                          ptr_count,
                          overrun_rows,
                          ptr_bytes,
                          input_count,
                          chunk_columns,
                          permuted ? permuted_tile_rows : ordered_tile_rows,
                          static_cast<FloatType>(float_type),
                          packs_rows && !permuted,
                          permuted};
  const bool first_phase = static_cast<graph::Phase>(phase) == graph::Phase::kStrips;
  SoftmaxTiles tiles(pipe, args);
  if (disordered && !permuted) {
    NanPass pass = {args, tiles};
    if (first_phase) run_own_strips(pass, args, tiles);
  } else if (first_phase) {
    StripPass pass(pipe, args, tiles);
    run_own_strips(pass, args, tiles);
  } else {
    SeamPass pass(pipe, args, tiles);
    run_own_strips(pass, args, tiles);
  }
}
