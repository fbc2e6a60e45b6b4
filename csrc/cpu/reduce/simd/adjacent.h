// Folds a group's rows in registers, a strip of columns at a time.
#pragma once

#include "csrc/cpu/reduce/simd/folds.h"
#include "csrc/cpu/runtime/simd/row_span.h"

namespace ascend_ragged::cpu::reduce::SIMD_LEVEL {

// With `spans`, rows are narrow and in order, so that a vector takes several.
template <typename Format, Fold fold, int vectors, bool spans>
class Strip {
  using F = Folding<Format, fold>;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  static constexpr int kFull = kLanes<Real>;

 public:
  static constexpr int kColumns = vectors * kFull;

  SIMD_INLINE Strip(const Job& job, const int64_t* order, int64_t last_row)
      : job_(job),
        src_(job.src),
        order_(order),
        last_row_(last_row),
        span_(spans ? job.width : kFull) {
    for (int lane = 0; lane < kFull; ++lane) columns_of_lanes_[lane] = lane % span_.width();
  }

  // Calls take(column, lanes, totals) for each vector of the group's totals.
  template <typename Take>
  SIMD_INLINE void run(int64_t group, int64_t begin, int64_t end, Take take) const {
    // The hardware fetches ahead along only a few wide rows at once.
    const int64_t batch = spans                       ? kShortSum * span_.step() / span_.width()
                          : job_.width > 2 * kColumns ? 4
                                                      : kShortSum;
    Reals panel[kPanelColumns / kFull];
    for (int64_t column = 0; column < job_.width; column += kColumns) {
      Reals totals[vectors];
      if (end - begin <= batch) {
        fold_rows(group, begin, end, column, totals);
      } else {
        if (column % kPanelColumns == 0) fold_panel(group, begin, end, batch, column, panel);
        for (int v = 0; v < vectors; ++v) totals[v] = panel[column % kPanelColumns / kFull + v];
      }
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        const int64_t first = column + v * kFull;
        if (first < job_.width) take(first, lesser<int64_t>(kFull, job_.width - first), totals[v]);
      }
    }
  }

 private:
  static constexpr int64_t kRowsAhead = 16, kPanelColumns = 1024;

  // A vector that would start past the row repeats the first, and is ignored.
  SIMD_INLINE int64_t start(int64_t column, int v) const {
    return column + v * kFull < job_.width ? column + v * kFull : column;
  }

  SIMD_INLINE void fold_rows(int64_t group, int64_t begin, int64_t end, int64_t column,
                             Reals* totals) const {
    const int64_t width = job_.width;
    Reals pivots[vectors] = {};
    if (F::kHasPivots && job_.pivots.data) {
      for (int v = 0; v < vectors; ++v)
        pivots[v] = Reader<Format>(job_.pivots).at(group * width + start(column, v));
      if (spans) pivots[0] = permute<Real>(pivots[0], columns_of_lanes_);
    }
    if constexpr (spans) {
      const int size = (end - begin) * width;
      totals[0] = span_.template reduce<F>(size, [&](int at) __attribute__((always_inline)) {
        return F::term(src_.at(begin * width + lesser(at, size)), pivots[0]);
      });
      return;
    }
    for (int v = 0; v < vectors; ++v) totals[v] = broadcast<Real>(F::kIdentity);
    for (int64_t i = begin; i < end; ++i) {
      if (order_)
        src_.prefetch(order_[lesser(i + kRowsAhead, last_row_)] * width + column, kColumns);
      const int64_t row = (order_ ? order_[i] : i) * width;
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        totals[v] = F::combine(F::term(src_.at(row + start(column, v)), pivots[v]), totals[v]);
      }
    }
  }

  // A long group goes a batch of rows at a time, through all the panel's strips.
  __attribute__((noinline)) void fold_panel(int64_t group, int64_t begin, int64_t end,
                                            int64_t batch, int64_t column, Reals* totals) const {
    using Wide = WideVector<Real>;
    Wide wide[kPanelColumns / kFull];
    const int count =
        (lesser(kPanelColumns, job_.width - column) + kColumns - 1) / kColumns * vectors;
    for (int v = 0; v < count; ++v) wide[v] = Wide{}, totals[v] = broadcast<Real>(F::kIdentity);
    for (int64_t first = begin; first < end; first += batch) {
      for (int at = 0; at < count; at += vectors) {
        Reals part[vectors];
        fold_rows(group, first, lesser(first + batch, end), column + at * kFull, part);
        for (int v = 0; v < vectors; ++v) totals[at + v] = F::combine(totals[at + v], part[v]);
      }
      // Sums move into the wide type before they can drift.
      const int64_t next = first + batch;
      if (!F::kAdds || ((next - begin) % kShortSum >= batch && next < end)) continue;
      for (int v = 0; v < count; ++v) {
        wide[v] += __builtin_convertvector(totals[v], Wide);
        totals[v] = Reals{};
      }
    }
    for (int v = 0; F::kAdds && v < count; ++v) totals[v] = __builtin_convertvector(wide[v], Reals);
  }

  const Job& job_;
  const Reader<Format> src_;
  const int64_t* const order_;
  const int64_t last_row_;
  const RowSpan<Real> span_;
  Mask<Real> columns_of_lanes_;
};

template <typename Format, Fold fold>
class Adjacent {
  using F = Folding<Format, fold>;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;

 public:
  static void fold_groups(const Job& shared_job, const int64_t* order, int64_t first,
                          const int64_t* bounds, int64_t count) {
    const Job job = shared_job;  // A copy cannot be what the stores overwrite.
    const bool folds = job.finish != Finish::kMeanFactor;
    with_strip(
        job, order, bounds[count] - 1, [&](const auto& strip) __attribute__((always_inline)) {
          for (int64_t i = 0; i < count; ++i) {
            const int64_t rows = bounds[i + 1] - bounds[i], at = (first + i) * job.width;
            strip.run(first + i, folds ? bounds[i] : 0, folds ? bounds[i + 1] : 0,
                      [&](int64_t column, int lanes, Reals total) __attribute__((always_inline)) {
                        F::finish(job, at + column, lanes, total, rows);
                      });
          }
        });
  }

  static void fold_piece(const Job& job, const int64_t* order, int64_t group, int64_t begin,
                         int64_t end, double* totals) {
    if (job.finish == Finish::kMeanFactor) begin = end = 0;
    with_strip(job, order, end - 1, [&](const auto& strip) {
      strip.run(group, begin, end, [&](int64_t column, int, Reals total) {
        const auto wide = __builtin_convertvector(total, WideVector<Real>);
        __builtin_memcpy(totals + column, &wide, sizeof(wide));
      });
    });
  }

  static void finish_hub(const Job& job, int64_t group, int64_t rows, const double* totals,
                         int64_t pieces) {
    for_each_vector<Real>(job.width, [&](int64_t column, int lanes) {
      WideVector<Real> sum{};
      Reals merged = broadcast<Real>(F::kIdentity);
      for (int64_t i = 0; i < pieces; ++i) {
        WideVector<Real> piece;
        __builtin_memcpy(&piece, totals + i * piece_pitch(job.width) + column, sizeof(piece));
        if (F::kAdds) sum += piece;
        if (!F::kAdds) merged = F::combine(merged, __builtin_convertvector(piece, Reals));
      }
      if (F::kAdds) merged = __builtin_convertvector(sum, Reals);
      F::finish(job, group * job.width + column, lanes, merged, rows);
    });
  }

 private:
  template <typename Body>
  static SIMD_INLINE void with_strip(const Job& job, const int64_t* order, int64_t last_row,
                                     Body body) {
    if (job.width > 2 * kLanes<Real>)
      return body(Strip<Format, fold, 4, false>(job, order, last_row));
    if (order || job.width > kLanes<Real>)
      return body(Strip<Format, fold, 1, false>(job, order, last_row));
    body(Strip<Format, fold, 1, true>(job, order, last_row));
  }
};

}  // namespace ascend_ragged::cpu::reduce::SIMD_LEVEL
