// edge_aggregate: a node's row is summed in registers, a block of columns at a time.
#pragma once

#include "csrc/cpu/edges/simd/kernels.h"
#include "csrc/cpu/runtime/simd/reader.h"

namespace ascend_ragged::cpu::edges::SIMD_LEVEL {

template <typename Format, int vectors>
void aggregate_columns(const EdgeJob& job, const int64_t* bounds, const int64_t* order,
                       int64_t begin, int64_t end, int64_t column) {
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  constexpr int kStep = kLanes<Real>;
  constexpr int64_t kShortSum = 64, kRowsAhead = 8, kIdsAhead = 24;
  const Reader<Format> weights(job.first), values(job.second);
  const Integers src = job.src;
  const int64_t heads = job.heads, width = heads * job.depth, last = bounds[end] - 1;

  // Each vector's first head, and each lane's head counted from there.
  int64_t first_head[vectors];
  Mask<Real> lane_heads[vectors];
  for (int v = 0; v < vectors; ++v) {
    first_head[v] = (column + v * kStep) / job.depth;
    for (int lane = 0; lane < kStep; ++lane) {
      lane_heads[v][lane] = (column + v * kStep + lane) / job.depth - first_head[v];
    }
  }

  const auto sum_edges = [&](int64_t from, int64_t to,
                             Reals(&sums)[vectors]) __attribute__((always_inline)) {
    for (int v = 0; v < vectors; ++v) sums[v] = Reals{};
    for (int64_t i = from; i < to; ++i) {
      const int64_t far = order[lesser(i + kIdsAhead, last)];
      __builtin_prefetch(static_cast<const int32_t*>(src.data) + (far << src.is_64_bit));
      weights.prefetch(far * heads + first_head[0], 1);
      values.prefetch(integer_at(src, order[lesser(i + kRowsAhead, last)]) * width + column,
                      vectors * kStep);
      const int64_t edge = order[i], row = integer_at(src, edge) * width + column;
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) {
        const Reals weight = permute<Real>(weights.at(edge * heads + first_head[v]), lane_heads[v]);
        sums[v] = fma(weight, values.at(row + v * kStep), sums[v]);
      }
    }
  };

  for (int64_t node = begin; node < end; ++node) {
    const int64_t stop = bounds[node + 1];
    Reals sums[vectors];
    if (stop - bounds[node] <= kShortSum) {
      sum_edges(bounds[node], stop, sums);
    } else {
      WideVector<Real> totals[vectors] = {};
      for (int64_t i = bounds[node]; i < stop; i += kShortSum) {
        sum_edges(i, lesser(i + kShortSum, stop), sums);
        for (int v = 0; v < vectors; ++v)
          totals[v] += __builtin_convertvector(sums[v], WideVector<Real>);
      }
      for (int v = 0; v < vectors; ++v) sums[v] = __builtin_convertvector(totals[v], Reals);
    }
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) {
      const int64_t at = node * width + column + v * kStep;
      const int lanes = lesser<int64_t>(kStep, width - column - v * kStep);
      if (job.rounds) {
        store_narrowed<Format>(static_cast<typename Format::Stored*>(job.out) + at, sums[v], lanes);
      } else {
        store_narrowed<NativeFormat<Real>>(static_cast<Real*>(job.out) + at, sums[v], lanes);
      }
    }
  }
}

template <typename Format>
void aggregate(const EdgeJob& job, const int64_t* bounds, const int64_t* order, int64_t begin,
               int64_t end) {
  constexpr int kStep = kLanes<typename Format::Real>;
  for (int64_t column = 0, width = job.heads * job.depth; column < width;) {
    const int64_t left = (width - column + kStep - 1) / kStep;
    const int vectors = left >= 8 ? 8 : left >= 3 ? 3 : 1;
    (vectors == 8   ? aggregate_columns<Format, 8>
     : vectors == 3 ? aggregate_columns<Format, 3>
                    : aggregate_columns<Format, 1>)(job, bounds, order, begin, end, column);
    column += vectors * kStep;
  }
}

}  // namespace ascend_ragged::cpu::edges::SIMD_LEVEL
