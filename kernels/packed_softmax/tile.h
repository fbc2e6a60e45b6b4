// The packed softmax's unit of work, and the settings that all units share.
#pragma once

#include "row_math.h"

namespace ascend_ragged::packed_softmax {

struct Settings : Launch {
  __aicore__ inline void apply_scale(const Ub<float>& x, int32_t count) const {
    if (scale != 1.0f) vec::mul(x, x, scale, count);
    if (postscale != 1.0f) vec::mul(x, x, postscale, count);
  }

  // products = prescale * y * g. With a prescale below 1 the gradient is y * (g - their sum), and g
  // is scaled too, so that the difference cannot overflow. A larger one would make g overflow, so
  // then g becomes the products, and the gradient is g - y * their sum.
  __aicore__ inline bool prescales_g() const { return prescale < 1.0f; }
  __aicore__ inline void multiply(const Ub<float>& products, const Ub<float>& y, const Ub<float>& g,
                                  int32_t count) const {
    vec::mul(prescales_g() ? g : products, prescales_g() ? g : y, prescale, count);
    vec::mul(products, prescales_g() ? y : products, g, count);
    if (prescales_g()) return;
    // As in the first form, an infinite g gives NaN and an infinite y does not.
    vec::sub(g, g, g, count);
    vec::add(g, g, products, count);
    vec::clamp(g, g, vec::kLowestFloat, -vec::kLowestFloat, count);
  }

  __aicore__ inline int32_t pitch_for(int32_t width) const {
    return round_up(width, width > kRepeatWords ? kRepeatWords : kBlockBytes / bytes_of(type));
  }
};

// A row longer than a tile is surveyed piece by piece, and then finished piece by piece.
enum class Step { kWholeRows, kShortRows, kBeginSurvey, kSurvey, kFinish, kZeros, kNans };

// The rows in a tile of short sequences, whose matrix is then one flat run. See ShortRuns.
struct ShortBatch {
  Ub<int32_t> table;
  int32_t runs, rows, pitch;
};

struct Tile {
  Step step;
  int64_t offset;    // Of its first element in GM.
  int32_t length;    // The columns written, and the distance between rows in GM.
  Matrix matrix;     // What is read; the columns beyond are causal zeros.
  int32_t diagonal;  // The first row's last visible column, where whole rows are causal.
  int32_t period;    // The rows in a head, if the tile runs on into the next; else 0.
  ShortBatch batch;

  __aicore__ inline bool reads() const { return step != Step::kZeros && step != Step::kNans; }
  __aicore__ inline bool writes() const {
    return step != Step::kBeginSurvey && step != Step::kSurvey;
  }
};

// As many of `count` consecutive elements as fit in a tile.
__aicore__ inline Tile flat_tile(const Settings& settings, Step step, int64_t offset,
                                 int64_t count) {
  const int32_t width = fitting(count, settings.tile);
  return {step, offset, width, {1, width, settings.pitch_for(width)}, 0, 0, {}};
}

}  // namespace ascend_ragged::packed_softmax
