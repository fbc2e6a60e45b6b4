// The gather-and-fold: makes a Term of each edge's rows, and folds the terms by group or writes
// them out. A far id out of range gives a row of NaN, except where a comparison decides the term.
#include "slot_walk.h"
#include "spreader.h"

namespace ascend_ragged::grouping {

class Terms {
 public:
  __aicore__ inline Terms(TPipe& pipe, const FoldLaunch& args) : args_(args), sizes_(args) {
    if (args.term != Term::kRow) equal_ = vec::new_mask(pipe, sizes_.rows);
    if (sizes_.needs_spare) spare_ = scratch<float>(pipe, sizes_.rows);
    if (sizes_.weights == 0) return;
    spread_weights_ = scratch<float>(pipe, sizes_.rows + kRepeatWords);
    weights_ = scratch<float>(pipe, sizes_.weights);
    blocks_ = scratch<float>(pipe, sizes_.weights * sizes_.unit);
    spreader_.offsets = scratch<int32_t>(pipe, sizes_.rows / sizes_.unit);
  }

  __aicore__ inline const Ub<float>& results() const { return results_; }

  // Works in place, so plain float32 rows are folded where they were loaded.
  __aicore__ inline void compute(const Tile& tile, const TileRows& rows) {
    const int32_t pitch = sizes_.features.pitch_for(rows.chunk.columns());
    const int32_t count = count_ = tile.edges * pitch;
    const Term term = args_.term;
    const bool weighs = sizes_.weights > 0, has_rows = args_.far_width + args_.terms_width > 0;
    const Ub<float> loaded = args_.far_width > 0 ? rows.far.first : rows.terms.first;
    const Ub<float> f = has_rows ? widen(as<uint8_t>(loaded), args_.type, spare_, count) : spare_;
    const Ub<float> x = args_.own_width > 0 ? own_rows(tile, rows.own) : rows.terms.first;
    const Ub<float> w = weighs ? weights_of(tile, rows, pitch) : f;
    if (!has_rows) vec::fill(f, 1, count);
    if (term == Term::kTie || term == Term::kTiedShare) {
      const Ub<float> message = term == Term::kTie ? f : x;
      if (weighs) vec::mul(message, message, w, count);
      vec::pad(x, 0, count);
      vec::pad(f, 0, count);
      vec::compare(equal_, x, AscendC::CMPMODE::EQ, f, count);
      vec::fill(f, 1, count);
      vec::select(f, equal_, f, 0, count);
      if (term == Term::kTiedShare) vec::mul(f, f, rows.shares.first, count);
    } else if (term == Term::kExpOfDifference) {
      vec::sub(f, x, f, count);
      vec::exp(f, f, count);
      clear_where_equal(f, x, vec::from_bits(vec::kMinusInfinityBits));
    } else if (term != Term::kRow) {
      vec::mul(f, x, f, count);
      if (term == Term::kProductOrZero) clear_where_equal(f, x, 0);
    }
    if (weighs && term != Term::kTie) vec::mul(f, f, w, count);
    if (args_.edge_out_width > 0)
      narrow_or_copy(as<uint8_t>(rows.edge_out.first), args_.type, f, count);
    results_ = f;
  }

 private:
  __aicore__ inline Ub<float> own_rows(const Tile& tile, const Rows& window) const {
    WordReader nodes(tile.nodes);
    for (int32_t edge = 0; edge < tile.edges; ++edge) {
      const int32_t row = tile.in_window(nodes.at(tile.first + edge));
      AscendC::Muls(spare_[edge * window.pitch], window.first[row * window.pitch], 1.0f,
                    window.pitch);
    }
    vec::barrier();
    return spare_;
  }

  __aicore__ inline Ub<float> weights_of(const Tile& tile, const TileRows& rows, int32_t pitch) {
    const Ub<float> weights = widen(as<uint8_t>(rows.weights.first), args_.type, weights_,
                                    tile.edges * rows.weights.pitch);
    if (args_.depth == 1) return weights;
    const Chunk& chunk = rows.chunk;
    if (chunk.heads != spreader_.heads || chunk.depth != spreader_.depth) {
      spreader_ = {sizes_.unit, chunk.heads,        chunk.depth,
                   pitch,       rows.weights.pitch, spreader_.offsets};
      spreader_.write_offsets(sizes_.rows / sizes_.unit, args_.tile_edges, spread_weights_);
    }
    spreader_.spread(spread_weights_, weights, blocks_, tile.edges);
    return spread_weights_;
  }

  __aicore__ inline void clear_where_equal(const Ub<float>& to, const Ub<float>& x, float value) {
    vec::pad(x, 0, count_);
    vec::compare(equal_, x, AscendC::CMPMODE::EQ, value, count_);
    vec::bit_not(equal_, equal_, vec::mask_words(count_));
    vec::select(to, equal_, to, 0, count_);
  }

  const FoldLaunch& args_;
  FoldBuffers sizes_;
  int32_t count_ = 0;  // The floats in the tile.
  vec::Mask equal_;
  Ub<float> results_, spare_, spread_weights_, weights_, blocks_;
  Spreader spreader_ = {};
};

static __aicore__ inline void run(const FoldLaunch& args) {
  walk_slots<Terms>(args, args.fold == Fold::kLogSumExp ? identity_of(args.fold) : 0);
}

}  // namespace ascend_ragged::grouping

extern "C" __global__ __aicore__ void ragged_fold(RAGGED_PARAMETERS(RAGGED_FOLD)) {
  RAGGED_RUN(grouping::FoldLaunch, RAGGED_FOLD);
}
