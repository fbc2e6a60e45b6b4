// edge_aggregate on rows of a few numbers. Sorting the edges would cost more than adding each, in
// its turn, to a table of doubles.
#pragma once

#include "csrc/cpu/edges/simd/kernels.h"
#include "csrc/cpu/runtime/simd/reader.h"

namespace ascend_ragged::cpu::edges::SIMD_LEVEL {

template <typename Format, int pitch>
void scatter_with_pitch(const EdgeJob& job, int64_t begin, int64_t end, double* table) {
  using Real = typename Format::Real;
  using Slot = Vector<double, pitch>;
  constexpr int64_t kBlock = 512, kAhead = 12;
  const Reader<Format> weights(job.first), values(job.second);
  const Integers src = job.src, dst = job.dst;
  const int64_t heads = job.heads, width = heads * job.depth, edges = job.first.count / heads;
  Mask<Real> lane_heads{};
  for (int lane = 0; lane < width; ++lane) lane_heads[lane] = lane / job.depth;

  __builtin_memset(table, 0, (end - begin) * sizeof(Slot));
  for (int64_t first = 0; first < edges; first += kBlock) {
    // Without a branch: an edge into another thread's node is overwritten by the next.
    int64_t own[kBlock], count = 0;
    for (int64_t edge = first; edge < lesser(first + kBlock, edges); ++edge) {
      own[count] = edge;
      count +=
          static_cast<uint64_t>(integer_at(dst, edge) - begin) < static_cast<uint64_t>(end - begin);
    }
    for (int64_t i = 0; i < count; ++i) {
      const int64_t edge = own[i], ahead = own[lesser(i + kAhead, count - 1)];
      values.prefetch(integer_at(src, ahead) * width, 1);
      __builtin_prefetch(table + (integer_at(dst, ahead) - begin) * pitch);
      const auto weight = permute<Real>(weights.at(edge * heads), lane_heads);
      const auto message = weight * values.at(integer_at(src, edge) * width);
      double* slot = table + (integer_at(dst, edge) - begin) * pitch;
      store(slot,
            load<Slot>(slot) + load_as<double, pitch>(reinterpret_cast<const Real*>(&message)));
    }
  }

  auto* out = static_cast<typename Format::Stored*>(job.out) + begin * width;
  for (int64_t node = 0; node < end - begin; node += kBlock) {
    const int64_t count = lesser(kBlock, end - begin - node);
    Real rows[kBlock * pitch + kLanes<Real>];
    for (int64_t i = 0; i < count; ++i) {
      store(rows + i * width, load_as<Real, pitch>(table + (node + i) * pitch));
    }
    for_each_vector<Real>(count * width, [&](int64_t i, int lanes) {
      store_narrowed<Format>(out + node * width + i,
                             load_widened<NativeFormat<Real>>(rows + i, lanes), lanes);
    });
  }
}

template <typename Format>
constexpr int kMostScattered =
    kLanes<typename Format::Real> < 8 ? kLanes<typename Format::Real> : 8;

template <typename Format, int pitch = kMostScattered<Format>>
void scatter(const EdgeJob& job, int64_t begin, int64_t end, double* table) {
  if constexpr (pitch > 1) {
    if (job.heads * job.depth <= pitch / 2)
      return scatter<Format, pitch / 2>(job, begin, end, table);
  }
  scatter_with_pitch<Format, pitch>(job, begin, end, table);
}

}  // namespace ascend_ragged::cpu::edges::SIMD_LEVEL
