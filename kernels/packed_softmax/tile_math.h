// The softmax and its gradient on one tile, in place and in float32.
#pragma once

#include "tile.h"

namespace ascend_ragged::packed_softmax {

class TileMath {
 public:
  __aicore__ inline TileMath(TPipe& pipe, const Settings& settings, const Buffers& buffers)
      : settings_(settings),
        rows_(pipe, buffers),
        products_(scratch<float>(pipe, larger(buffers.product_floats, 1))),
        shift_(scratch<float>(pipe, 1)),
        sum_(scratch<float>(pipe, 1)) {}

  __aicore__ inline void softmax(const Ub<float>& x, const Tile& tile) {
    const Matrix& m = tile.matrix;
    const bool masked = settings_.causal && tile.step == Step::kWholeRows;
    if (settings_.prescale != 1.0f) vec::mul(x, x, settings_.prescale, m.size());
    if (masked) {
      rows_.set_diagonal(m, tile.diagonal, tile.period);
      rows_.hide(x, m, vec::kMinusInfinityBits);
    } else {
      rows_.pad(x, m, vec::kMinusInfinityBits);
    }

    if (tile.step == Step::kFinish) {
      vec::copy(rows_.per_row(), shift_, 1);
    } else {
      rows_.fold<Fold::kMax>(x, m);
      if (!tile.writes()) raise_shift(tile);
    }
    rows_.apply<RowOp::kSubtract>(x, m);
    exponentiate(x, m.size());

    if (tile.step == Step::kFinish) {
      vec::copy(rows_.per_row(), sum_, 1);
    } else {
      rows_.fold<Fold::kSum>(x, m);
      if (!tile.writes()) return add_to_sum(tile);
    }
    rows_.invert(m.rows);
    rows_.apply<RowOp::kMultiply>(x, m);
    if (masked) rows_.hide(x, m, 0);  // A NaN row has spread to its hidden columns.
  }

  // Leaves the result in `g`.
  __aicore__ inline void gradient(const Ub<float>& y, const Ub<float>& g, const Tile& tile) {
    const Matrix& m = tile.matrix;
    settings_.multiply(products_, y, g, m.size());
    if (tile.step == Step::kFinish) {
      vec::copy(rows_.per_row(), sum_, 1);
    } else {
      rows_.pad(products_, m, 0);
      rows_.fold<Fold::kSum>(products_, m);
      if (!tile.writes()) return add_to_sum(tile);
    }
    if (settings_.prescales_g()) {
      rows_.apply<RowOp::kSubtract>(g, m);
      vec::mul(g, g, y, m.size());
    } else {
      rows_.apply<RowOp::kMultiply>(y, m);
      vec::sub(g, g, y, m.size());
    }
    settings_.apply_scale(g, m.size());
  }

 private:
  __aicore__ inline void exponentiate(const Ub<float>& x, int32_t count) {
    settings_.apply_scale(x, count);
    vec::exp(x, x, count);
  }

  // Turns the piece's maximum into the row's so far, and rescales the row's sum to match.
  __aicore__ inline void raise_shift(const Tile& tile) {
    const Ub<float>& highest = rows_.per_row();
    if (tile.step == Step::kBeginSurvey) {
      // A finite shift lets pieces of nothing but -inf add zero rather than NaN.
      vec::max(highest, highest, vec::kLowestFloat, 1);
    } else {
      vec::max(highest, highest, shift_, 1);
      vec::sub(shift_, shift_, highest, 1);
      exponentiate(shift_, 1);
      vec::mul(sum_, sum_, shift_, 1);
    }
    vec::copy(shift_, highest, 1);
  }

  __aicore__ inline void add_to_sum(const Tile& tile) {
    if (tile.step == Step::kBeginSurvey) {
      vec::copy(sum_, rows_.per_row(), 1);
    } else {
      vec::add(sum_, sum_, rows_.per_row(), 1);
    }
  }

  const Settings& settings_;
  RowMath rows_;
  Ub<float> products_, shift_, sum_;
};

}  // namespace ascend_ragged::packed_softmax
