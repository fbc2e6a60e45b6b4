// The softmax over groups of rows, and its gradient. No atomics: every call gives the same bits.
//
// A strip may take a few rows beyond its end, so that a short group there needs no second launch.
#include "../grouping/findings.h"
#include "softmax_tiles.h"

namespace ascend_ragged::group_softmax {

using grouping::Ends;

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
      : args_(args), tiles_(tiles), cursor_(pipe, args, tiles.reducer.iota()) {}

  __aicore__ inline Ends run_strip(const Span& span, int64_t chunk, int64_t head_slot) {
    tiles_.set_chunk(chunk);
    const int32_t first_boundary = cursor_.start(span);
    const bool passed_through = first_boundary > cursor_.reach();
    int32_t head_rows = passed_through ? span.rows : first_boundary;
    if (first_boundary <= args_.overrun_rows) head_rows = 0;
    if (head_rows > 0) {
      tiles_.sum_up({span.begin, head_rows});
      publish(chunk, head_slot);
    }
    const Span tail = finish_inner_groups();
    if (passed_through) tiles_.totals.reset(tiles_.pitch());
    if (tail.rows > 0 || passed_through) publish(chunk, head_slot + 1);
    return {head_rows, tail.rows, passed_through, 0};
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
};

class SeamPass {
 public:
  static constexpr bool kResultForEachRow = true;

  __aicore__ inline SeamPass(TPipe& pipe, const Arguments& args, SoftmaxTiles& tiles)
      : args_(args),
        tiles_(tiles),
        sums_(scratch<float>(pipe, kPartialFloats)),
        shifts_(scratch<float>(pipe, kPartialFloats)) {}

  __aicore__ inline void finish(const grouping::Piece& piece) {
    tiles_.set_chunk(piece.chunk);
    if (piece.chunk != merged_.chunk || piece.first_slot != merged_.first_slot) merge(piece);
    tiles_.normalise(piece.span);
  }

 private:
  // Every core that holds a piece of the group merges the same slots in the same order.
  __aicore__ inline void merge(const grouping::Piece& piece) {
    merged_ = piece;
    const int64_t chunk = piece.chunk;
    const int32_t pitch = tiles_.pitch();
    const int32_t batch = smaller(kPartialFloats / pitch, args_.tile_rows);
    const Ub<float>& values = tiles_.reducer.values();
    tiles_.totals.reset(pitch);
    for (int64_t slot = piece.first_slot; slot < piece.end_slot; slot += batch) {
      const int32_t rows = fitting(piece.end_slot - slot, batch);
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
  Ub<float> sums_, shifts_;
  grouping::Piece merged_ = {};  // No group's slots start at 0.
};

// For boundaries that do not fit the rows.
struct NanPass {
  __aicore__ inline Ends run_strip(const Span& span, int64_t chunk, int64_t) {
    tiles.set_chunk(chunk);
    tiles.write_nan(span);
    return {};
  }

  SoftmaxTiles& tiles;
};

static __aicore__ inline void run(const Launch& launch) {
  TPipe pipe;
  const bool disordered = grouping::read_findings(pipe, launch.grouping) & grouping::kDisordered;
  const Arguments args(launch, disordered && launch.ptr == nullptr);
  const grouping::Strips strips = {args.seams, args.rows, args.strip_rows, args.chunks()};
  SoftmaxTiles tiles(pipe, args);
  if (args.phase == grouping::Phase::kSeams) {
    SeamPass pass(pipe, args, tiles);
    walk_seams(pipe, strips, pass);
  } else if (disordered && !args.permuted) {
    NanPass pass = {tiles};
    walk_strips(pipe, strips, pass);
  } else {
    StripPass pass(pipe, args, tiles);
    walk_strips(pipe, strips, pass);
  }
}

}  // namespace ascend_ragged::group_softmax

extern "C" __global__ __aicore__ void ragged_group_softmax(
    RAGGED_PARAMETERS(RAGGED_GROUP_SOFTMAX)) {
  RAGGED_RUN(group_softmax::Launch, RAGGED_GROUP_SOFTMAX);
}
