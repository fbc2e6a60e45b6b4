// A few of a node's edges, for as many heads as a vector has lanes, and the two sums over their
// rows: along each head, and across the edges. A vector holds one edge's number for each head.
#pragma once

#include "csrc/cpu/attention/simd/kernels.h"
#include "csrc/cpu/runtime/simd/formats.h"

namespace ascend_ragged::cpu::attention::SIMD_LEVEL {

constexpr int kBlockEdges = 32;  // Their rows stay in the L1 cache between the two sums.
// How far ahead rows of features are fetched, and the far shorter rows of a number for each head.
constexpr int kEdgesAhead = 8, kNumbersAhead = kBlockEdges, kIds = kBlockEdges + kNumbersAhead;

// One lane of a vector in memory, in every lane.
template <typename Reals>
SIMD_INLINE Reals lane_of(const Reals& values, int64_t lane) {
  using Real = decltype(+values[0]);
  return broadcast(load<Real>(reinterpret_cast<const char*>(&values) + lane * sizeof(Real)));
}

template <typename Real>
class Block {
 public:
  using Reals = Vector<Real>;
  using Numbers = Reals[kBlockEdges];
  using Native = NativeFormat<Real>;
  static constexpr int kFull = kLanes<Real>, kUsualHeads = kFull < 8 ? kFull : 8;

  // A table's rows from the block's first head on.
  template <typename Format>
  struct Rows {
    static constexpr int kVectorsInLine = 64 / (kFull * sizeof(typename Format::Stored));
    typename Format::Stored* data;
    int64_t row_stride;
    const int32_t* ids;

    SIMD_INLINE auto* at(int edge) const { return data + ids[edge] * row_stride; }
  };

  // Calls body(block) for each block of the span, and at least once for each range of heads.
  template <typename Body>
  static SIMD_INLINE void for_each(const Job& job, const Span& span, Body body) {
    Block block;
    for (block.head = 0; block.head < job.heads; block.head += kFull) {
      block.heads = lesser<int64_t>(kFull, job.heads - block.head);
      int64_t slot = span.begin;
      do {
        block.is_first = slot == span.begin;
        slot = block.fill(job, span, slot);
        block.is_last = slot == span.end;
        body(block);
      } while (!block.is_last);
    }
  }

  template <typename Format = Native>
  SIMD_INLINE auto* row(const Table& table, int64_t id) const {
    using Stored = typename Format::Stored;
    return static_cast<Stored*>(table.data) + id * table.row_stride + head * table.head_stride;
  }
  template <typename Format = Native>
  SIMD_INLINE Rows<Format> of_neighbours(const Table& table) const {
    return {row<Format>(table, 0), table.row_stride, neighbours};
  }
  template <typename Format = Native>
  SIMD_INLINE Rows<Format> of_edges(const Table& table) const {
    return {row<Format>(table, 0), table.row_stride, numbers};
  }

  // A number for each head.
  SIMD_INLINE Reals read(const Real* from) const {
    if constexpr (kFull == 16) {  // A masked load would touch the next cache line too.
      if (heads == 8) return join(load<Vector<Real, 8>>(from), Vector<Real, 8>{});
    }
    return load_widened<Native>(from, heads);
  }
  SIMD_INLINE Reals read(const Rows<Native>& table, int edge) const {
    __builtin_prefetch(table.at(edge + kNumbersAhead));
    return read(table.at(edge));
  }
  SIMD_INLINE void write(Real* to, Reals values) const {
    // A masked store is slow on AMD.
    if (heads == 1) return store(to, values[0]);
    if (heads == kFull / 2) return store(to, load<Vector<Real, kFull / 2>>(&values));
    store_narrowed<Native>(to, values, heads);
  }

  // to[edge] = each head's sum of terms. add(edge) gives a function of (head, offset in a dense
  // row, that vector of the edge's row, the sum so far). `shared` rows are one head long, and serve
  // all.
  template <bool shared, typename Format, typename Add>
  SIMD_INLINE void sum_along_heads(const Rows<Format> table, int64_t depth, Numbers& to,
                                   Add add) const {
    const auto sum = [&](int used, int64_t length)
                         INLINED { along_heads<shared>(table, used, length, to, add); };
    // Known sizes unroll the loops, and keep the offsets out of registers.
    if (heads == kUsualHeads && depth == kFull) return sum(kUsualHeads, kFull);
    if (heads == kUsualHeads && depth == 2 * kFull) return sum(kUsualHeads, 2 * kFull);
    if (heads == 4 && depth == 32) return sum(4, 32);
    heads == 1 ? sum(1, depth) : sum(heads, depth);
  }

  // Each vector of the row at `to` becomes the sum of the edges' terms, plus what it held times its
  // head's factor. With no factors it is overwritten.
  template <bool shared, typename Format, typename Add>
  SIMD_INLINE void sum_across_edges(const Rows<Format> table, int64_t depth, Real* to,
                                    int64_t to_stride, const Reals* factors, Add add) const {
    int h = 0;
    const auto sum = [&](auto shape, int64_t column) INLINED {
      across_edges<shared>(shape, table, depth, h, column, to, to_stride, factors, add);
    };
    for (; depth == kFull && h + kUsualHeads <= heads; h += kUsualHeads)
      sum(Shape<kUsualHeads, 1>{}, 0);
    for (; kFull > 2 && depth == 2 * kFull && h + 4 <= heads; h += 4) sum(Shape<4, 2>{}, 0);
    for (; depth == 4 * kFull && h + 2 <= heads; h += 2) sum(Shape<2, 4>{}, 0);
    for (; h < heads; ++h) {
      int64_t column = 0;
      for (; column + 8 * kFull <= depth; column += 8 * kFull) sum(Shape<1, 8>{}, column);
      for (; column + 2 * kFull <= depth; column += 2 * kFull) sum(Shape<1, 2>{}, column);
      if (column < depth) sum(Shape<1, 1>{}, column);
    }
  }

  int64_t head;
  int heads, count;
  bool is_first, is_last;
  // The block's edges, and then the next slots, whose rows are fetched ahead.
  const int32_t *neighbours, *numbers;

 private:
  template <int heads, int vectors>
  struct Shape {};

  // With self-loops, those in the index give way to the added ones. Returns the next slot.
  SIMD_INLINE int64_t fill(const Job& job, const Span& span, int64_t slot) {
    const int32_t *const far = job.neighbours + slot, *const edge = job.numbers + slot;
    const int32_t edges = job.edges, node = span.node, self_loops = job.self_loops;
    const auto is_skipped = [&](int i) INLINED -> int {
      return self_loops ? (edge[i] < edges) & (far[i] == node) : edge[i] >= edges;
    };
    const int length = lesser<int64_t>(span.end - slot, kBlockEdges);
    if (length > 0 && slot + kIds <= job.slots) {  // Most blocks can be read where they lie.
      const int taken = count = length - is_skipped(length - 1);
      int has_gap = 0;
      for (int i = 0; i < kBlockEdges; ++i) has_gap |= is_skipped(i) & (i < taken);
      neighbours = far, numbers = edge;
      if (!has_gap) return slot + length;
    }
    int taken = 0;
    for (int i = 0; i < length; taken += !is_skipped(i++))
      copies_[0][taken] = far[i], copies_[1][taken] = edge[i];
    const bool has_more = slot + kIds <= job.slots;
    for (int i = 0; i < kNumbersAhead; ++i) {
      copies_[0][taken + i] = has_more ? far[length + i] : 0;
      copies_[1][taken + i] = has_more ? edge[length + i] : 0;
    }
    neighbours = copies_[0], numbers = copies_[1], count = taken;
    return slot + length;
  }

  // Lane i gets the sum of vector i.
  template <int distance = 1>
  static SIMD_INLINE Reals fold_each(const Reals (&sums)[kFull / distance]) {
    if constexpr (distance == kFull) {
      return sums[0];
    } else {
      Reals halved[kFull / distance / 2];
      UNROLLED for (int i = 0; i < kFull / distance / 2; ++i) {
        halved[i] = fold_pair<Sum, Real, distance>(sums[2 * i], sums[2 * i + 1]);
      }
      return fold_each<2 * distance>(halved);
    }
  }

  template <bool shared, typename Format, typename Add>
  SIMD_INLINE void along_heads(const Rows<Format> table, int used, int64_t depth, Numbers& to,
                               Add add) const {
    for (int edge = 0, edges = count; edge < edges; ++edge) {
      const auto *const from = table.at(edge), *const ahead = table.at(edge + kEdgesAhead);
      const auto add_term = add(edge);
      Reals sums[kFull];
      _Pragma("GCC unroll 16") for (int h = 0; h < kFull; ++h) {
        sums[h] = Reals{};
        for (int64_t column = 0; h < used && column < depth; column += kFull) {
          const int64_t offset = h * depth + column, at = shared ? column : offset;
          const bool is_new_line = at / kFull % table.kVectorsInLine == 0;
          if (shared ? h == 0 : !__builtin_constant_p(depth) || is_new_line)
            __builtin_prefetch(ahead + at);
          sums[h] = add_term(h, offset, load_widened<Format>(from + at, kFull), sums[h]);
        }
      }
      to[edge] = fold_each(sums);
    }
  }

  // Several heads are taken only if they are whole.
  template <bool shared, int kHeads, int kVectors, typename Format, typename Add>
  SIMD_INLINE void across_edges(Shape<kHeads, kVectors>, Rows<Format> table, int64_t depth,
                                int64_t first_head, int64_t column, Real* to, int64_t to_stride,
                                const Reals* factors, Add add) const {
    constexpr int kSums = kHeads * kVectors, kRead = shared ? kVectors : kSums;
    const int64_t offset = first_head * depth + column;
    table.data += shared ? column : offset;
    Reals sums[kSums] = {};
    for (int edge = 0, edges = count; edge < edges; ++edge) {
      const auto *const from = table.at(edge), *const ahead = table.at(edge + kEdgesAhead);
      const auto add_term = add(edge);
      UNROLLED for (int i = 0; i < kSums; ++i) {
        if (i < kRead && i % table.kVectorsInLine == 0) __builtin_prefetch(ahead + i * kFull);
        sums[i] = add_term(first_head + i / kVectors, offset + i * kFull,
                           load_widened<Format>(from + i % kRead * kFull, kFull), sums[i]);
      }
    }
    UNROLLED for (int i = 0; i < kSums; ++i) {
      const int h = first_head + i / kVectors;
      Real* const place = to + h * to_stride + column + i % kVectors * kFull;
      store(place, factors ? fma(load<Reals>(place), lane_of(*factors, h), sums[i]) : sums[i]);
    }
  }

  int32_t copies_[2][kIds];
};

}  // namespace ascend_ragged::cpu::attention::SIMD_LEVEL
