// The arithmetic of the softmax, of its logarithm and of their gradients, tile by tile.
#pragma once

#include "running_totals.h"
#include "tile_mover.h"

namespace ascend_ragged::group_softmax {

class SoftmaxTiles {
 public:
  __aicore__ inline SoftmaxTiles(TPipe& pipe, const Arguments& args)
      : mover(pipe, args), reducer(pipe, args), totals(pipe, reducer), args_(args) {
    if (args.type == FloatType::kFloat32) return;
    for (int32_t i = 0; i < args.input_count; ++i) {
      widened_[i] = scratch<float>(pipe, args.tile_floats());
    }
  }

  __aicore__ inline bool is_gradient() const { return args_.input_count == 2; }
  __aicore__ inline int32_t pitch() const { return pitch_; }

  __aicore__ inline void set_chunk(int64_t chunk) {
    pitch_ = args_.pitch_of(chunk);
    mover.set_chunk(chunk);
    reducer.set_pitch(pitch_);
  }

  // Queues the results of a fetched tile. Its groups are the ones the reducer was given if
  // `whole_groups`, and otherwise it is part of the group that the totals describe.
  __aicore__ inline void compute(const Tile& tile, bool whole_groups) {
    const int32_t rows = tile.span.rows, count = rows * pitch_;
    mover.take();
    const Ub<float> x = input(0, tile);
    const Ub<uint8_t> raw = mover.new_output();
    const Ub<float> result = result_place(raw, args_.type, x);
    if (is_gradient()) {
      const Ub<float> g = half_gradient(tile);
      if (whole_groups) gradient_terms(x, g, count);
      const Ub<float>& totals_of_rows = sums(rows, whole_groups);
      if (args_.log) {
        vec::exp(x, x, count);
        vec::mul(x, x, totals_of_rows, count);
      }
      vec::sub(g, g, args_.log ? x : totals_of_rows, count);
      if (!args_.log) vec::mul(g, x, g, count);
      vec::add(result, g, g, count);
    } else if (whole_groups) {
      normalise_groups(result, x, count);
    } else {
      vec::sub(x, x, reducer.repeat_row(totals.shift(), rows), count);
      if (!args_.log) vec::exp(x, x, count);
      share_of(result, x, sums(rows, false), count);
    }
    if (args_.half_blocks()) {
      narrow_half_blocks(raw, args_.type, result, rows);
    } else {
      narrow(raw, args_.type, result, count);
    }
    mover.release();
    mover.output_ready(raw);
  }

  // First pass over part of one group: leaves its statistics in the totals.
  __aicore__ inline void sum_up(const Span& piece) {
    totals.reset(pitch_);
    for (TileWalk walk(piece, false); advance(walk);) {
      const Tile& tile = walk.tile;
      const int32_t rows = tile.span.rows;
      mover.take();
      if (args_.permuted) mover.spill_taken(tile.span);
      if (is_gradient()) {
        gradient_terms(input(0, tile), half_gradient(tile), rows * pitch_);
      } else {
        totals.exponentiate(input(0, tile), rows);
      }
      mover.release();
      totals.add_values(rows);
    }
    totals.settle();
  }

  // Second pass, once the totals describe the whole group.
  __aicore__ inline void normalise(const Span& piece) {
    if (args_.permuted) order<HardEvent::MTE3_MTE2>();
    for (TileWalk walk(piece, true); advance(walk);) {
      compute(walk.tile, false);
      mover.write(walk.tile);
    }
  }

  __aicore__ inline void write_nan(const Span& piece) {
    constexpr uint16_t kNanInEveryType = 0x7FFF;
    for (int32_t done = 0; done < piece.rows; done += args_.tile_rows) {
      const Span span = tile_at(piece, done);
      const Ub<uint8_t> raw = mover.new_output();
      vec::fill(as<uint16_t>(raw), kNanInEveryType, span.rows * pitch_ * args_.raw_size() / 2);
      mover.output_ready(raw);
      mover.write({span, span.rows, 0});
    }
  }

  TileMover mover;
  GroupReducer reducer;
  RunningTotals totals;

 private:
  // Within this of 0, no exponential, sum or quotient of two leaves float32's normal range.
  static constexpr float kSafeUnshifted = 40;

  struct TileWalk {
    __aicore__ inline TileWalk(const Span& piece, bool spilt) : rest(piece), from_spill(spilt) {}

    Span rest;  // What is not yet fetched.
    bool from_spill;
    Tile tile = {}, next = {};
  };

  // Moves on to the next tile, with the one after it already on its way.
  __aicore__ inline bool advance(TileWalk& walk) {
    do {
      walk.tile = walk.next;
      const Span span = tile_at(walk.rest, 0);
      walk.next = span.rows > 0 ? mover.fetch(span, walk.from_spill) : Tile{};
      walk.rest = {span.begin + span.rows, walk.rest.rows - span.rows};
    } while (walk.tile.span.rows == 0 && walk.next.span.rows > 0);
    return walk.tile.span.rows > 0;
  }

  // A group within the safe range gets the same bits by either route, whatever shares its tile.
  __aicore__ inline void normalise_groups(const Ub<float>& result, const Ub<float>& x,
                                          int32_t count) {
    const Ub<float>& values = reducer.values();
    if (!(reducer.largest_magnitude(x, count) <= kSafeUnshifted)) {
      vec::copy(values, x, count);
      vec::sub(x, x, reducer.maxima_beyond(kSafeUnshifted), count);
      if (args_.type == FloatType::kBFloat16 && !args_.log)
        return normalise_in_two_factors(result, x, count);
    }
    vec::exp(values, x, count);
    if (!args_.log) vec::copy(x, values, count);
    share_of(result, x, reducer.reduce_groups(Reduction::kSum), count);
  }

  // `x` holds exponentials, or for the log-softmax their exponents. Spoils the sums.
  __aicore__ inline void share_of(const Ub<float>& result, const Ub<float>& x,
                                  const Ub<float>& sums, int32_t count) const {
    if (!args_.log) return vec::div(result, x, sums, count);
    vec::log(sums, sums, count);
    vec::sub(x, x, sums, count);
    vec::min(result, x, 0, count);  // Rounding must not lift it above 0.
  }

  __aicore__ inline void gradient_terms(const Ub<float>& y, const Ub<float>& g, int32_t count) {
    if (args_.log) return vec::copy(reducer.values(), g, count);
    vec::mul(reducer.values(), y, g, count);
  }

  // Under an unshifted maximum of -40, an exponential underflows once its result is below 1e-20,
  // but bfloat16 is held to its last place there too. The second factor is 1 in the safe range.
  __aicore__ inline void normalise_in_two_factors(const Ub<float>& result, const Ub<float>& x,
                                                  int32_t count) {
    const Ub<float>& values = reducer.values();
    vec::exp(values, x, count);
    const Ub<float>& group_sums = reducer.reduce_groups(Reduction::kSum);
    vec::max(values, x, -kSafeUnshifted, count);
    vec::sub(x, x, values, count);
    vec::exp(values, values, count);
    vec::div(values, values, group_sums, count);
    vec::exp(x, x, count);
    vec::mul(result, x, values, count);
  }

  __aicore__ inline Span tile_at(const Span& piece, int32_t done) const {
    return {piece.begin + done, smaller(piece.rows - done, args_.tile_rows)};
  }

  __aicore__ inline Ub<float> input(int32_t i, const Tile& tile) {
    Ub<float> x = widened_[i];
    if (args_.half_blocks()) {
      widen_half_blocks(x, mover.input(i), args_.type, tile.span.rows);
    } else {
      x = widen(mover.input(i), args_.type, x, tile.span.rows * pitch_);
    }
    if (tile.good_rows < tile.span.rows) {
      vec::fill(as<int32_t>(x[tile.good_rows * pitch_]), vec::kNanBits,
                (tile.span.rows - tile.good_rows) * pitch_);
    }
    return x;
  }

  // The difference between g and the sum of y * g could overflow, but that of their halves cannot.
  __aicore__ inline Ub<float> half_gradient(const Tile& tile) {
    const Ub<float> g = input(1, tile);
    vec::mul(g, g, 0.5f, tile.span.rows * pitch_);
    return g;
  }

  __aicore__ inline const Ub<float>& sums(int32_t rows, bool whole_groups) {
    return whole_groups ? reducer.reduce_groups(Reduction::kSum)
                        : reducer.repeat_row(totals.sum(), rows);
  }

  const Arguments& args_;
  Ub<float> widened_[2];
  int32_t pitch_ = 0;
};

}  // namespace ascend_ragged::group_softmax
