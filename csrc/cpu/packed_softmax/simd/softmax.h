// The softmax over score rows, in three sweeps of a tile: maxima, exponentials, results.
#pragma once

#include "csrc/cpu/packed_softmax/simd/row_steps.h"
#include "csrc/cpu/runtime/simd/exp.h"

namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL {

// Turns x * kUnit, for x <= 0, into a constant times exp(x).
template <typename Real>
struct Weights {
  static constexpr double kUnit = 1;
  static SIMD_INLINE void compute(Vector<Real> (&x)[kRowsInStep]) { scaled_exp<Real>(x); }
};

#if defined(__AVX512F__)
// One instruction takes the fraction and one applies the exponent, infinities included.
template <>
struct Weights<float> {
  static constexpr double kUnit = 1.44269504088896340736;
  static SIMD_INLINE void compute(Vector<float> (&x)[kRowsInStep]) {
    // The minimax polynomial of 2^r on [0, 1], good to 1e-7.
    constexpr float kTerms[] = {0.00186713127f, 0.00901702776f, 0.055799915f,
                                0.24016445f,    0.693151312f,   1.0f};
    FOR_ROWS_IN_STEP(i) {
      const Vector<float> r =
          _mm512_maskz_reduce_ps(0xffff, x[i], _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
      auto sum = broadcast(kTerms[0]);
#pragma GCC unroll 5
      for (int term = 1; term < 6; ++term) sum = fma(sum, r, broadcast(kTerms[term]));
      x[i] = _mm512_maskz_scalef_ps(0xffff, sum, x[i]);
    }
  }
};
#endif

template <typename Format>
class ScoreSoftmax {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  static constexpr int kWidth = kLanes<Real>;
  static constexpr Real kHidden = -__builtin_inf();

 public:
  static void run(const ScoreRows& rows) { ScoreSoftmax(rows).run_tiles(rows); }

 private:
  explicit ScoreSoftmax(const ScoreRows& rows)
      : x_(static_cast<const Stored*>(rows.values)),
        out_(static_cast<Stored*>(rows.out)),
        buffer_(static_cast<Real*>(rows.scratch)),
        length_(rows.length),
        pitch_((rows.length + kWidth - 1) / kWidth * kWidth),
        room_(rows.room) {
    // Scaling the differences rather than the scores keeps large scores accurate. Halving the
    // scores keeps their differences finite, which matters only under a small scale.
    const double size = __builtin_fabs(rows.scale), shrink = size < 1 ? 0.5 : 1;
    score_factor_ = rows.scale > 0 ? shrink : rows.scale < 0 ? -shrink : 0;
    difference_factor_ = size > 0 ? size / shrink * Weights<Real>::kUnit : 1;
  }

  SIMD_INLINE void run_tiles(const ScoreRows& rows) {
    const int64_t tile_rows = rows_in_tile(pitch_);
    int64_t position = rows.causal ? rows.first_row % length_ : 0;
    for (int64_t first = 0; first < rows.rows; first += tile_rows) {
      const int count = lesser(tile_rows, rows.rows - first);
      for (int row = 0; row < count; ++row) {
        starts_[row] = (first + row) * length_;
        visible_[row] = rows.causal ? position + 1 : length_;
        if (++position == length_) position = 0;
      }
      // The last row stands in for those that a step lacks.
      for (int row = count; row % kRowsInStep != 0; ++row) {
        starts_[row] = starts_[count - 1];
        visible_[row] = visible_[count - 1];
      }
      for (int row = 0; row < count; row += kRowsInStep) read_scores(row);
      for (int row = 0; row < count; row += kRowsInStep) weigh(row, tile_rows * length_);
      for (int row = 0; row < count; ++row) write_row(row);
    }
  }

  SIMD_INLINE int64_t most_visible(int row) const {
    int64_t most = 0;
    FOR_ROWS_IN_STEP(i) most = greater(most, visible_[row + i]);
    return most;
  }

  // The buffer holds a step's rows interleaved, a vector of each in turn.
  SIMD_INLINE Real* buffered(int row) const {
    return buffer_ + row / kRowsInStep * kRowsInStep * pitch_ + row % kRowsInStep * kWidth;
  }

  SIMD_INLINE void read_scores(int row) {
    const Real factor = score_factor_;
    const int64_t most = most_visible(row);
    int64_t least = most, column = 0;
    const Stored* from[kRowsInStep];
    Reals maxima[kRowsInStep];
    FOR_ROWS_IN_STEP(i) {
      least = lesser(least, visible_[row + i]);
      from[i] = x_ + starts_[row + i];
      maxima[i] = broadcast(kHidden);
    }
    Real* to = buffered(row);
    for (; column + kWidth <= least; column += kWidth, to += kRowsInStep * kWidth) {
      FOR_ROWS_IN_STEP(i) {
        const Reals scores = load_widened<Format>(from[i] + column, kWidth) * factor;
        maxima[i] = greater(scores, maxima[i]);
        store(to + i * kWidth, scores);
      }
    }
    for (; column < most; column += kWidth, to += kRowsInStep * kWidth) {
      FOR_ROWS_IN_STEP(i) {
        const Reals all = load_within<Format>(x_, starts_[row + i] + column, room_) * factor;
        const Reals scores = keep_first<Real>(all, visible_[row + i] - column, kHidden);
        maxima[i] = greater(scores, maxima[i]);
        store(to + i * kWidth, scores);
      }
    }
    fold_rows<Max, Real>(maxima, maxima_ + row);
  }

  // This sweep is all arithmetic, so it also brings later tiles, each `ahead` elements on, into L2.
  SIMD_INLINE void weigh(int row, int64_t ahead) {
    const Real factor = difference_factor_;
    const int64_t most = most_visible(row);
    const Stored* next_scores = x_ + starts_[row] + 2 * ahead;
    const Stored* results = out_ + starts_[row] + ahead;
    Reals maxima[kRowsInStep], totals[kRowsInStep] = {};
    FOR_ROWS_IN_STEP(i) maxima[i] = broadcast(maxima_[row + i]);
    Real* at = buffered(row);
    for (int64_t column = 0; column < most;) {
      const int64_t stop = lesser(most, column + kVectorsInStretch * kWidth);
      Reals sums[kRowsInStep] = {}, weights[kRowsInStep];
      for (; column < stop; column += kWidth, at += kRowsInStep * kWidth) {
        for (int i = 0; i < kRowsInStep * kWidth; i += 64 / sizeof(Stored)) {
          __builtin_prefetch(next_scores + column * kRowsInStep + i, 0, 2);
          __builtin_prefetch(results + column * kRowsInStep + i, 0, 2);
        }
        FOR_ROWS_IN_STEP(i) weights[i] = (load<Reals>(at + i * kWidth) - maxima[i]) * factor;
        Weights<Real>::compute(weights);
        FOR_ROWS_IN_STEP(i) {
          sums[i] += weights[i];
          store(at + i * kWidth, weights[i]);
        }
      }
      FOR_ROWS_IN_STEP(i) totals[i] += sums[i];
    }
    Real* reciprocals = reciprocals_ + row;
    fold_rows<Sum, Real>(totals, reciprocals);
    store(reciprocals, 1 / load<Vector<Real, kRowsInStep>>(reciprocals));
  }

  SIMD_INLINE void write_row(int row) {
    const Real reciprocal = reciprocals_[row];
    const int64_t hidden = starts_[row] + visible_[row], end = starts_[row] + length_, room = room_;
    const Real* from = buffered(row);
    Stored* const out = out_;
    int64_t at = starts_[row];
    for (; at + kWidth < hidden; at += kWidth, from += kRowsInStep * kWidth) {
      store_narrowed<Format>(out + at, load<Reals>(from) * reciprocal, kWidth);
    }
    const Reals last = load<Reals>(from) * reciprocal;
    if (hidden == end) return store_within<Format>(out, at, room, last);
    store_within<Format>(out, at, room, keep_first<Real>(last, hidden - at, 0));
    for (at += kWidth; at < end; at += kWidth) store_within<Format>(out, at, room, Reals{});
  }

  const Stored* const x_;
  Stored* const out_;
  Real* const buffer_;
  const int64_t length_, pitch_, room_;
  Real score_factor_, difference_factor_;
  int64_t starts_[kMostTileRows], visible_[kMostTileRows];
  Real maxima_[kMostTileRows], reciprocals_[kMostTileRows];
};

}  // namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL
