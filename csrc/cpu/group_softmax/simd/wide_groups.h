// Short groups whose rows are wider than a vector, read where they lie and in any order. A group is
// taken in strips of columns, whose totals stay in registers.
#pragma once

#include "csrc/cpu/group_softmax/simd/kernels.h"
#include "csrc/cpu/group_softmax/simd/results.h"
#include "csrc/cpu/runtime/simd/exp.h"
#include "csrc/cpu/runtime/simd/formats.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {

// The error of a float sum grows with its length, so rows are summed in batches.
constexpr int64_t kBatchRows = 64;
constexpr int64_t kMostWideRows = kBatchRows * kBatchRows;

#define FOR_STRIP(v) _Pragma("GCC unroll 4") for (int v = 0; v < vectors; ++v)

template <typename Format, Mode mode, int vectors>
class Strip {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  using Row = Reals[vectors];
  static constexpr int kFull = kLanes<Real>;
  // The exponentials of a group's later rows are computed twice.
  static constexpr int64_t kKeptRows = 64;
  static constexpr int64_t kPrefetchRows = 12;

 public:
  // Vectors that would pass the end of the row overlap their neighbours instead.
  SIMD_INLINE Strip(const Panel& panel, int64_t column, bool streams)
      : panel_(panel), streams_(streams) {
    FOR_STRIP(v) columns_[v] = lesser(column + v * kFull, panel.width - kFull);
  }

  SIMD_INLINE void run(int64_t begin, int64_t end) const {
    Row totals, kept[kKeptRows];
    add_up(begin, end, nullptr, kept, totals);
    RangeWatch<Real> watch;
    FOR_STRIP(v) watch.see(totals[v]);
    if (!kIsGradient<mode> && any_lane(watch.failed())) return run_with_shifts(*this, begin, end);
    write(begin, end, nullptr, kept, totals);
  }

 private:
  __attribute__((noinline)) static void run_with_shifts(const Strip self, int64_t begin,
                                                        int64_t end) {
    Row totals, shifts, values, kept[kKeptRows];
    self.add_up(begin, end, nullptr, kept, totals);
    FOR_STRIP(v) shifts[v] = broadcast<Real>(Max::kIdentity);
    for (int64_t i = begin; i < end; ++i) {
      self.read(self.panel_.values, self.row_at(i), values);
      FOR_STRIP(v) shifts[v] = greater(values[v], shifts[v]);
    }
    FOR_STRIP(v) shifts[v] = shift_for<Real>(totals[v], shifts[v]);
    self.add_up(begin, end, shifts, kept, totals);
    self.write(begin, end, shifts, kept, totals);
  }

  SIMD_INLINE void add_up(int64_t begin, int64_t end, const Reals* shifts, Row* kept,
                          Row& totals) const {
    FOR_STRIP(v) totals[v] = Reals{};
    for (int64_t i = begin; i < end;) {
      Row batch = {}, terms;
      for (const int64_t stop = lesser(end, i + kBatchRows); i < stop; ++i) {
        prefetch(i + kPrefetchRows);
        compute_terms(row_at(i), shifts, terms);
        FOR_STRIP(v) batch[v] += terms[v];
        if (mode == kSoftmax && i - begin < kKeptRows) FOR_STRIP(v) kept[i - begin][v] = terms[v];
      }
      FOR_STRIP(v) totals[v] += batch[v];
    }
  }

  SIMD_INLINE void write(int64_t begin, int64_t end, const Reals* shifts, const Row* kept,
                         const Row& totals) const {
    Row reciprocals, logs, results, gradient;
    FOR_STRIP(v) reciprocals[v] = 1 / totals[v];
    FOR_STRIP(v) logs[v] = log_of_total<Real>(totals[v]);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = row_at(i);
      if constexpr (kIsGradient<mode>) {
        read(panel_.values, row, results);
        read(panel_.gradient, row, gradient);
        FOR_STRIP(v) results[v] = gradient_of<mode, Real>(results[v], gradient[v], totals[v]);
      } else if constexpr (mode == kLogSoftmax) {
        read(panel_.values, row, results);
        if (shifts) FOR_STRIP(v) results[v] -= shifts[v];
        FOR_STRIP(v) results[v] = log_share_of(results[v], logs[v]);
      } else {
        if (i - begin < kKeptRows) {
          FOR_STRIP(v) results[v] = kept[i - begin][v];
        } else {
          compute_terms(row, shifts, results);
        }
        FOR_STRIP(v) results[v] = share_of<Real>(results[v], totals[v], reciprocals[v]);
      }
      if (streams_) {
        FOR_STRIP(v) stream(out_row(row) + columns_[v], Format::narrow(results[v]));
      } else {
        FOR_STRIP(v) store(out_row(row) + columns_[v], Format::narrow(results[v]));
      }
    }
  }

  SIMD_INLINE void compute_terms(int64_t row, const Reals* shifts, Row& terms) const {
    read(panel_.values, row, terms);
    if constexpr (kIsGradient<mode>) {
      Row gradient;
      read(panel_.gradient, row, gradient);
      FOR_STRIP(v) terms[v] = gradient_term<mode>(terms[v], gradient[v]);
    } else {
      if (shifts) FOR_STRIP(v) terms[v] -= shifts[v];
      scaled_exp<Real>(terms);
    }
  }

  SIMD_INLINE void read(const Matrix& matrix, int64_t row, Row& to) const {
    const Stored* from = row_of(matrix, row);
    if (__builtin_expect(matrix.column_stride == 1, 1)) {
      FOR_STRIP(v) to[v] = load_widened<Format>(from + columns_[v], kFull);
    } else {
      FOR_STRIP(v)
      to[v] = read_strided(from + columns_[v] * matrix.column_stride, matrix.column_stride);
    }
  }

  __attribute__((noinline)) static Reals read_strided(const Stored* from, int64_t stride) {
    auto packed = broadcast<Stored, kFull>(*from);
    if (stride != 0) {
#pragma GCC unroll 16
      for (int lane = 1; lane < kFull; ++lane) packed[lane] = from[lane * stride];
    }
    return Format::widen(packed);
  }

  SIMD_INLINE void prefetch(int64_t i) const {
    const int64_t row = row_at(lesser(i, panel_.rows - 1));
    FOR_STRIP(v) {
      if (v * kFull * sizeof(Stored) % 64 == 0) prefetch(row, columns_[v]);
    }
    if (!streams_) prefetch(row, columns_[vectors - 1] + kFull - 1);
  }

  SIMD_INLINE void prefetch(int64_t row, int64_t column) const {
    __builtin_prefetch(row_of(panel_.values, row) + column);
    if (kIsGradient<mode>) __builtin_prefetch(row_of(panel_.gradient, row) + column);
    if (!streams_) __builtin_prefetch(out_row(row) + column);
  }

  SIMD_INLINE int64_t row_at(int64_t i) const { return panel_.order ? panel_.order[i] : i; }

  static SIMD_INLINE const Stored* row_of(const Matrix& matrix, int64_t row) {
    return static_cast<const Stored*>(matrix.data) + row * matrix.row_stride;
  }

  SIMD_INLINE Stored* out_row(int64_t row) const {
    return static_cast<Stored*>(panel_.out) + row * panel_.out_row_stride;
  }

  const Panel panel_;
  const bool streams_;
  int64_t columns_[vectors];
};

template <typename Format, Mode mode>
void wide_groups(const Panel& shared_panel, const int64_t* bounds, int64_t count) {
  constexpr int kFull = kLanes<typename Format::Real>;
  const Panel panel = shared_panel;  // A copy cannot be what the stores overwrite.
  // Fetching scattered lines of a large output, only to overwrite them, would double the time.
  constexpr int64_t kSize = sizeof(typename Format::Stored), kCachedBytes = 8 << 20;
  const bool whole_lines =
      (reinterpret_cast<intptr_t>(panel.out) | panel.width * kSize | panel.out_row_stride * kSize) %
          64 ==
      0;
  const bool streams =
      panel.order && whole_lines && panel.rows * panel.out_row_stride * kSize > kCachedBytes;
  for (int64_t group = 0; group < count; ++group) {
    const int64_t begin = bounds[group], end = bounds[group + 1];

    int64_t column = 0;
    for (; panel.width - column > 2 * kFull; column += 4 * kFull) {
      Strip<Format, mode, 4>(panel, column, streams).run(begin, end);
    }
    if (column < panel.width) Strip<Format, mode, 2>(panel, column, streams).run(begin, end);
  }
  if (streams) finish_streaming();
}

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
