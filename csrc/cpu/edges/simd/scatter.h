// edge_aggregate on rows of a few numbers. Sorting the edges would cost more than adding each, in
// its turn, to a table of doubles.
#pragma once

#include "csrc/cpu/edges/simd/kernels.h"
#include "csrc/cpu/runtime/simd/reader.h"

namespace ascend_ragged::cpu::edges::SIMD_LEVEL {

template <typename Format, int pitch>
void scatter_with_pitch(const EdgeJob& job, Range edges, Range nodes, double* table) {
  using Real = typename Format::Real;
  using Slot = Vector<double, pitch>;
  constexpr int64_t kBlock = 512, kAhead = 12;
  const Reader<Format> weights(job.first), values(job.second);
  const Integers src = job.src, dst = job.dst;
  const int64_t heads = job.heads, width = heads * job.depth;
  const auto [begin, end] = nodes;
  Mask<Real> lane_heads{};
  for (int lane = 0; lane < width; ++lane) lane_heads[lane] = lane / job.depth;

  __builtin_memset(table + begin * pitch, 0, (end - begin) * sizeof(Slot));
  for (int64_t first = edges.begin; first < edges.end; first += kBlock) {
    // Without a branch: an edge into another thread's node is overwritten by the next.
    int64_t own[kBlock], count = 0;
    for (int64_t edge = first; edge < lesser(first + kBlock, edges.end); ++edge) {
      own[count] = edge;
      count +=
          static_cast<uint64_t>(integer_at(dst, edge) - begin) < static_cast<uint64_t>(end - begin);
    }
    for (int64_t i = 0; i < count; ++i) {
      const int64_t edge = own[i], ahead = own[lesser(i + kAhead, count - 1)];
      values.prefetch(integer_at(src, ahead) * width, 1);
      __builtin_prefetch(table + integer_at(dst, ahead) * pitch);
      const auto weight = permute<Real>(weights.at(edge * heads), lane_heads);
      const auto message = weight * values.at(integer_at(src, edge) * width);
      double* slot = table + integer_at(dst, edge) * pitch;
      store(slot,
            load<Slot>(slot) + load_as<double, pitch>(reinterpret_cast<const Real*>(&message)));
    }
  }
}

template <typename Format, int pitch>
void merge_with_pitch(const EdgeJob& job, Range nodes, double* tables, int64_t parts,
                      int64_t table_size) {
  using Real = typename Format::Real;
  constexpr int64_t kBlock = 512;
  const int64_t width = job.heads * job.depth;
  for (int64_t node = nodes.begin; node < nodes.end; node += kBlock) {
    const int64_t count = lesser(kBlock, nodes.end - node);
    double* const sums = tables + node * pitch;
    for (int64_t part = 1; part < parts; ++part) {
      const double* __restrict const others = sums + part * table_size;
      for (int64_t i = 0; i < count * pitch; ++i) sums[i] += others[i];
    }
    Real rows[kBlock * pitch + kLanes<Real>];
    for (int64_t i = 0; i < count; ++i)
      store(rows + i * width, load_as<Real, pitch>(sums + i * pitch));
    auto* const out = static_cast<typename Format::Stored*>(job.out) + node * width;
    for_each_vector<Real>(count * width, [&](int64_t i, int lanes) {
      store_narrowed<Format>(out + i, load_widened<NativeFormat<Real>>(rows + i, lanes), lanes);
    });
  }
}

template <typename Format>
constexpr int kMostScattered =
    kLanes<typename Format::Real> < 8 ? kLanes<typename Format::Real> : 8;

template <int pitch, typename Body>
SIMD_INLINE void with_pitch(const EdgeJob& job, Body body) {
  if constexpr (pitch > 1) {
    if (job.heads * job.depth <= pitch / 2) return with_pitch<pitch / 2>(job, body);
  }
  body(Constant<pitch>{});
}

template <typename Format>
void scatter(const EdgeJob& job, Range edges, Range nodes, double* table) {
  with_pitch<kMostScattered<Format>>(job, [&](auto pitch) {
    scatter_with_pitch<Format, decltype(pitch)::kValue>(job, edges, nodes, table);
  });
}

template <typename Format>
void merge(const EdgeJob& job, Range nodes, double* tables, int64_t parts, int64_t table_size) {
  with_pitch<kMostScattered<Format>>(job, [&](auto pitch) {
    merge_with_pitch<Format, decltype(pitch)::kValue>(job, nodes, tables, parts, table_size);
  });
}

}  // namespace ascend_ragged::cpu::edges::SIMD_LEVEL
