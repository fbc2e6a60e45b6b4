// Reductions over runs of adjacent rows in a tile. Loads and stores may pass the end of a run by
// less than a vector, so buffers are padded and later stores repair what earlier ones spoil.
#pragma once

#include "csrc/cpu/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

// Reduces into `total` the vectors at `step` apart that start before `end`, and moves `from` past
// them. Sums are taken in batches, since the error of a float sum grows with its length.
template <typename Reduction, typename V, typename Real>
SIMD_INLINE V reduce_vectors(V total, const Real*& from, const Real* end, int64_t step) {
  constexpr int kBatch = 32;
  while (__builtin_expect(end - from > kBatch * step, 0)) {
    V even = load<V>(from), odd = load<V>(from + step);
    for (int i = 2; i < kBatch; i += 2) {
      even = Reduction::combine(even, load<V>(from + i * step));
      odd = Reduction::combine(odd, load<V>(from + (i + 1) * step));
    }
    total = Reduction::combine(total, Reduction::combine(even, odd));
    from += kBatch * step;
  }
  for (; from < end; from += step) total = Reduction::combine(total, load<V>(from));
  return total;
}

// For widths that divide a vector, which then holds several rows.
template <typename Reduction, int width, typename Real>
void reduce_packed_runs(const Real* values, const int64_t* bounds, int64_t count, Real* out) {
  constexpr int kStep = kLanes<Real>;
  constexpr Real kIdentity = Reduction::kIdentity;
  for (int64_t run = 0; run < count; ++run) {
    const int64_t size = (bounds[run + 1] - bounds[run]) * width;
    const Real* from = values;
    values += size;
    auto total = reduce_vectors<Reduction>(broadcast(kIdentity), from, values - kStep, kStep);
    const int rest = static_cast<int>(values - from);
    total = Reduction::combine(total, keep_first(load<Vector<Real>>(from), rest, kIdentity));
    total = fold_lanes<Reduction, Real, width>(total);
    store(out, total);
    for (int64_t offset = kStep; offset < size; offset += kStep) store(out + offset, total);
    out += size;
  }
}

template <typename Reduction, int lanes, typename Real>
void reduce_row_runs(const Real* values, const int64_t* bounds, int64_t count, int64_t width,
                     Real* out) {
  const auto identity = broadcast<Real, lanes>(Reduction::kIdentity);
  for (int64_t run = 0; run < count; ++run) {
    const int64_t size = (bounds[run + 1] - bounds[run]) * width;
    // Right to left, because the last vector of a row spills into the first of the next.
    for (int64_t column = (width - 1) / lanes * lanes; column >= 0; column -= lanes) {
      const Real* from = values + column;
      const auto total = reduce_vectors<Reduction>(identity, from, values + size, width);
      for (int64_t offset = column; offset < size; offset += width) store(out + offset, total);
    }
    values += size;
    out += size;
  }
}

// Gives each element of `out` the reduction of its run and column. Both buffers start at the row
// bounds[0].
template <typename Reduction, typename Real>
void reduce_runs(const Real* values, const int64_t* bounds, int64_t count, int64_t width,
                 Real* out) {
  if (width <= kLanes<Real>) {
    if (width == 1) return reduce_packed_runs<Reduction, 1>(values, bounds, count, out);
    if (width == 2) return reduce_packed_runs<Reduction, 2>(values, bounds, count, out);
    if (width == 4) return reduce_packed_runs<Reduction, 4>(values, bounds, count, out);
    if (width == 8) return reduce_packed_runs<Reduction, 8>(values, bounds, count, out);
    if (width == 3) return reduce_row_runs<Reduction, 4>(values, bounds, count, 3, out);
  }
  reduce_row_runs<Reduction, kLanes<Real>>(values, bounds, count, width, out);
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
