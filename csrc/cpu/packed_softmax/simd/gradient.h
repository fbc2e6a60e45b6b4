// The gradient of the softmax over score rows. Each is read twice: for its total, then its results.
#pragma once

#include "csrc/cpu/packed_softmax/simd/row_steps.h"
#include "csrc/cpu/runtime/simd/exp.h"

namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL {

// The sums of y * g over the short rows that begin at `starts`.
template <typename Format, typename Stored, typename Real>
SIMD_INLINE void total_products(const Stored* y, const Stored* g,
                                const int64_t (&starts)[kRowsInStep], int64_t length, int64_t room,
                                Real* results) {
  constexpr int kWidth = kLanes<Real>;
  const int64_t whole = length / kWidth * kWidth;
  Vector<Real> totals[kRowsInStep] = {};
  if (whole < length) {
    FOR_ROWS_IN_STEP(i) {
      const int64_t at = starts[i] + whole;
      const auto products = load_within<Format>(y, at, room) * load_within<Format>(g, at, room);
      totals[i] = keep_first<Real>(products, length - whole, 0);
    }
  }
  for (int64_t column = 0; column < whole; column += kWidth) {
    FOR_ROWS_IN_STEP(i) {
      const int64_t at = starts[i] + column;
      totals[i] = fma(load_widened<Format>(y + at, kWidth), load_widened<Format>(g + at, kWidth),
                      totals[i]);
    }
  }
  fold_rows<Sum, Real>(totals, results);
}

// A row of `vectors` vectors, widened once and kept in registers.
template <typename Format, int vectors>
struct ShortRow {
  using Stored = typename Format::Stored;
  static constexpr int kWidth = kLanes<float>, kLast = vectors - 1;

  SIMD_INLINE void read(const Stored* y, const Stored* g, int64_t length, int64_t room) {
    ys[kLast] = load_within<Format>(y, kLast * kWidth, room);
    gs[kLast] = load_within<Format>(g, kLast * kWidth, room);
    auto sum = keep_first<float>(ys[kLast] * gs[kLast], length - kLast * kWidth, 0);
#pragma GCC unroll 8
    for (int v = 0; v < kLast; ++v) {
      ys[v] = load_widened<Format>(y + v * kWidth, kWidth);
      gs[v] = load_widened<Format>(g + v * kWidth, kWidth);
      sum = fma(ys[v], gs[v], sum);
    }
    total = fold_lanes<Sum, float, 1>(sum);
  }

  SIMD_INLINE void write(Stored* out, float scale, int64_t room) {
    const auto result = [&](int v) { return softmax_gradient(ys[v], gs[v], total) * scale; };
#pragma GCC unroll 8
    for (int v = 0; v < kLast; ++v) store_narrowed<Format>(out + v * kWidth, result(v), kWidth);
    store_within<Format>(out, kLast * kWidth, room, result(kLast));
  }

  Vector<float> ys[vectors], gs[vectors], total;
};

// Each row is written after the next is read, which hides the wait for its total.
template <typename Format, int vectors>
void short_row_gradient(const ScoreRows& rows) {
  using Stored = typename Format::Stored;
  constexpr int kWidth = kLanes<float>;
  if constexpr (vectors > 1) {
    if (rows.length <= (vectors - 1) * kWidth) return short_row_gradient<Format, vectors - 1>(rows);
  }
  const auto* y = static_cast<const Stored*>(rows.values);
  const auto* g = static_cast<const Stored*>(rows.gradient);
  auto* out = static_cast<Stored*>(rows.out);
  const int64_t length = rows.length, room = rows.room, last_row = (rows.rows - 1) * length;
  const float scale = rows.scale;
  ShortRow<Format, vectors> even, odd;
  even.read(y, g, length, room);
  for (int64_t first = 0; first <= last_row; first += 2 * length) {
    const int64_t second = lesser(first + length, last_row);
    const int64_t third = lesser(second + length, last_row);
    odd.read(y + second, g + second, length, room - second);
    even.write(out + first, scale, room - first);
    even.read(y + third, g + third, length, room - third);
    odd.write(out + second, scale, room - second);
  }
}

// Each row is written while the next is totalled, so the reads from memory never pause. The first
// row is written twice, the first time without its total.
template <typename Format>
void long_row_gradient(const ScoreRows& rows) {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  constexpr int kWidth = kLanes<Real>, kAhead = 2048 / sizeof(Stored);
  const auto* y = static_cast<const Stored*>(rows.values);
  const auto* g = static_cast<const Stored*>(rows.gradient);
  auto* out = static_cast<Stored*>(rows.out);
  const int64_t length = rows.length, room = rows.room, whole = length / kWidth * kWidth;
  const Real scale = rows.scale;
  Vector<Real> total{};
  for (int64_t row = -1; row < rows.rows; ++row) {
    const int64_t now = greater<int64_t>(row, 0) * length,
                  next = lesser(row + 1, rows.rows - 1) * length;
    Vector<Real> next_total{};
    for (int64_t column = 0; column < whole;) {
      const int64_t stop = lesser(whole, column + kVectorsInStretch * kWidth);
      Vector<Real> sum{};
      for (; column < stop; column += kWidth) {
        const int64_t at = now + column, ahead = next + column;
        __builtin_prefetch(y + ahead + kAhead);
        __builtin_prefetch(g + ahead + kAhead);

        sum = fma(load_widened<Format>(y + ahead, kWidth), load_widened<Format>(g + ahead, kWidth),
                  sum);
        const auto result = softmax_gradient(load_widened<Format>(y + at, kWidth),
                                             load_widened<Format>(g + at, kWidth), total);
        store_narrowed<Format>(out + at, result * scale, kWidth);
      }
      next_total += sum;
    }
    if (whole < length) {
      const int64_t at = now + whole, ahead = next + whole;
      const auto products =
          load_within<Format>(y, ahead, room) * load_within<Format>(g, ahead, room);
      next_total += keep_first<Real>(products, length - whole, 0);
      const auto result = softmax_gradient(load_within<Format>(y, at, room),
                                           load_within<Format>(g, at, room), total);
      store_within<Format>(out, at, room, result * scale);
    }
    total = fold_lanes<Sum, Real, 1>(next_total);
  }
}

template <typename Format>
void score_gradient(const ScoreRows& rows) {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  constexpr int kWidth = kLanes<Real>, kShortVectors = 8;
  if (rows.rows == 0) return;
  if (rows.length > kShortVectors * kWidth) return long_row_gradient<Format>(rows);
  if constexpr (sizeof(Stored) < sizeof(Real))
    return short_row_gradient<Format, kShortVectors>(rows);
  const auto* y = static_cast<const Stored*>(rows.values);
  const auto* g = static_cast<const Stored*>(rows.gradient);
  auto* out = static_cast<Stored*>(rows.out);
  const int64_t length = rows.length, room = rows.room, tile_rows = rows_in_tile(2 * length);
  const int64_t ahead = tile_rows * length;
  const Real scale = rows.scale;

  Real totals[kMostTileRows];
  for (int64_t first = 0; first < rows.rows; first += tile_rows) {
    const int count = lesser(tile_rows, rows.rows - first);
    for (int row = 0; row < count; row += kRowsInStep) {
      int64_t starts[kRowsInStep];
      FOR_ROWS_IN_STEP(i) starts[i] = (first + lesser(row + i, count - 1)) * length;
      total_products<Format>(y, g, starts, length, room, totals + row);
    }
    for (int row = 0; row < count; ++row) {
      const Real total = totals[row];
      int64_t at = (first + row) * length;
      for (const int64_t end = at + length; at + kWidth < end; at += kWidth) {
        __builtin_prefetch(y + at + ahead);
        __builtin_prefetch(g + at + ahead);
        const auto result = softmax_gradient(load_widened<Format>(y + at, kWidth),
                                             load_widened<Format>(g + at, kWidth), total);
        store_narrowed<Format>(out + at, result * scale, kWidth);
      }
      const auto result = softmax_gradient(load_within<Format>(y, at, room),
                                           load_within<Format>(g, at, room), total);
      store_within<Format>(out, at, room, result * scale);
    }
  }
}

}  // namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL
