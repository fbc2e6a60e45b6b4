// Sums the copies along one axis: the gradient of repeat.
#pragma once

#include "csrc/cpu/repeat/simd/kernels.h"
#include "csrc/cpu/runtime/simd/formats.h"
#include "csrc/cpu/runtime/simd/row_span.h"

namespace ascend_ragged::cpu::repeat::SIMD_LEVEL {

// `From` and `To` are formats with the same arithmetic.
template <typename From, typename To>
class CopySums {
  using Real = typename From::Real;
  using Reals = Vector<Real>;
  using Source = const typename From::Stored*;
  using Target = typename To::Stored*;
  static constexpr int kFull = kLanes<Real>;
  static constexpr int64_t kBlockColumns = 1024;
  // More copies than this are totalled in doubles.
  static constexpr int64_t kBatch = 128;

 public:
  static void run(const CopyAxis& axis, int64_t begin, int64_t end) {
    if (axis.size == 1 && axis.copies == 2) return sum_neighbours<2>(axis, begin, end);
    if (axis.size == 1 && axis.copies == 3) return sum_neighbours<3>(axis, begin, end);
    if (axis.size == 1 && axis.copies == 4) return sum_neighbours<4>(axis, begin, end);
    if (axis.size <= kFull) {
      // An item belongs to the thread that has its first element.
      const auto item_from = [&](int64_t at) { return (at + axis.size - 1) / axis.size; };
      return sum_narrow(axis, item_from(begin), item_from(end));
    }
    const int64_t copies = axis.copies, size = axis.size;
    for (int64_t item = begin / size, column = begin % size; begin < end;) {
      const int64_t count = lesser(lesser(kBlockColumns, size - column), end - begin);
      sum_block(static_cast<Source>(axis.from) + item * copies * size + column, copies, size, count,
                static_cast<Target>(axis.to) + begin);
      begin += count;
      if ((column += count) == size) column = 0, ++item;
    }
  }

 private:
  // With a constant count, the compiler turns the middle loop into shuffles.
  template <int copies>
  static void sum_neighbours(const CopyAxis& axis, int64_t begin, int64_t end) {
    constexpr int64_t kItems = 256;
    Real terms[kItems * copies] = {}, sums[kItems];
    for (; begin < end; begin += kItems) {
      const int64_t count = lesser(kItems, end - begin);
      const Source from = static_cast<Source>(axis.from) + begin * copies;
      const Target to = static_cast<Target>(axis.to) + begin;
      for_each_vector<Real>(count * copies, [&](int64_t at, int lanes) {
        store(terms + at, load_widened<From>(from + at, lanes));
      });
      for (int i = 0; i < kItems; ++i) {
        sums[i] = terms[i * copies];
        for (int copy = 1; copy < copies; ++copy) sums[i] += terms[i * copies + copy];
      }
      for_each_vector<Real>(count, [&](int64_t at, int lanes) {
        store_narrowed<To>(to + at, load<Reals>(sums + at), lanes);
      });
    }
  }

  static void sum_narrow(const CopyAxis& axis, int64_t first, int64_t last) {
    const int64_t size = axis.size, period = axis.copies * size;
    const RowSpan<Real> span(size, lesser<int64_t>(kFull, period - 1));
    const int64_t batch = kMostSpanSteps * span.step(), source_room = last * period,
                  room = last * size;
    const auto from = static_cast<Source>(axis.from);
    const auto to = static_cast<Target>(axis.to);
    const auto sum = [=](int64_t start, int count) __attribute__((always_inline)) {
      return span.template reduce<Sum>(count, [=](int at) __attribute__((always_inline)) {
        return load_within<From>(from, start + at, source_room);
      });
    };
    for (int64_t item = first; item < last; ++item) {
      Reals total;
      if (period <= batch) {
        total = sum(item * period, period);
      } else {
        WideVector<Real> wide{};
        for (int64_t at = 0; at < period; at += batch) {
          wide += __builtin_convertvector(sum(item * period + at, lesser(batch, period - at)),
                                          WideVector<Real>);
        }
        total = __builtin_convertvector(wide, Reals);
      }
      store_within<To>(to, item * size, room, total);
    }
  }

  static SIMD_INLINE void sum_block(Source from, int64_t copies, int64_t stride, int64_t count,
                                    Target to) {
    if (copies <= kBatch) {
      return sum_batch(from, copies, stride, count,
                       [=](int64_t at, int lanes, Reals total) __attribute__((always_inline)) {
                         store_narrowed<To>(to + at, total, lanes);
                       });
    }
    WideVector<Real> totals[kBlockColumns / kFull];
    for (int64_t at = 0; at < count; at += kFull) totals[at / kFull] = WideVector<Real>{};
    for (int64_t copy = 0; copy < copies; copy += kBatch) {
      sum_batch(from + copy * stride, lesser(kBatch, copies - copy), stride, count,
                [&](int64_t at, int, Reals total) __attribute__((always_inline)) {
                  totals[at / kFull] += __builtin_convertvector(total, WideVector<Real>);
                });
    }
    for_each_vector<Real>(count, [&](int64_t at, int lanes) {
      store_narrowed<To>(to + at, __builtin_convertvector(totals[at / kFull], Reals), lanes);
    });
  }

  // Calls finish(offset, lanes, total) on each vector. Copies are read a few at a time, since the
  // CPU prefetches only so many streams.
  template <typename Finish>
  static SIMD_INLINE void sum_batch(Source from, int64_t copies, int64_t stride, int64_t count,
                                    Finish finish) {
    constexpr int kStreams = 4;
    Reals partial[kBlockColumns / kFull];
    bool started = false;
    for (; copies > kStreams; copies -= kStreams, from += kStreams * stride, started = true) {
      for_each_vector<Real>(count, [&](int64_t at, int lanes) __attribute__((always_inline)) {
        const Reals sum = sum_few(from + at, kStreams, stride, lanes);
        partial[at / kFull] = started ? partial[at / kFull] + sum : sum;
      });
    }
    for_each_vector<Real>(count, [&](int64_t at, int lanes) __attribute__((always_inline)) {
      const Reals sum = sum_few(from + at, copies, stride, lanes);
      finish(at, lanes, started ? partial[at / kFull] + sum : sum);
    });
  }

  static SIMD_INLINE Reals sum_few(Source from, int copies, int64_t stride, int lanes) {
    Reals sum = load_widened<From>(from, lanes);
    for (int copy = 1; copy < copies; ++copy)
      sum += load_widened<From>(from + copy * stride, lanes);
    return sum;
  }
};

template <typename Format>
void sum_copies(const CopyAxis& axis, int64_t begin, int64_t end) {
  using Wide = NativeFormat<typename Format::Real>;
  if (axis.is_first && axis.is_last) return CopySums<Format, Format>::run(axis, begin, end);
  if (axis.is_first) return CopySums<Format, Wide>::run(axis, begin, end);
  if (axis.is_last) return CopySums<Wide, Format>::run(axis, begin, end);
  CopySums<Wide, Wide>::run(axis, begin, end);
}

}  // namespace ascend_ragged::cpu::repeat::SIMD_LEVEL
