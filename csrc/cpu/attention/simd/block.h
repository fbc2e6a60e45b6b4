// A few of a node's edges, for as many heads as a vector has lanes, and the two sums over their
// rows: along each head, and across the edges. A vector holds one edge's number for each head.
#pragma once

#include "csrc/cpu/attention/simd/kernels.h"
#include "csrc/cpu/runtime/simd/formats.h"

namespace ascend_ragged::cpu::attention::SIMD_LEVEL {

constexpr int kBlockEdges = 32;  // Their rows stay in the L1 cache between the two sums.
constexpr int kEdgesAhead = 8;

// One lane of a vector in memory, in every lane.
template <typename Reals>
SIMD_INLINE Reals lane_of(const Reals& values, int lane) {
  using Real = decltype(+values[0]);
  return broadcast(load<Real>(reinterpret_cast<const char*>(&values) + lane * sizeof(Real)));
}

template <typename Real>
class Block {
 public:
  using Reals = Vector<Real>;
  using Numbers = Reals[kBlockEdges];
  static constexpr int kFull = kLanes<Real>;

  // A table's rows from the block's first head on.
  struct Rows {
    Real* data;
    int64_t row_stride, head_stride;
    const int32_t* ids;

    SIMD_INLINE Real* at(int edge) const { return data + ids[edge] * row_stride; }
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

  SIMD_INLINE Real* row(const Table& table, int64_t id) const {
    return static_cast<Real*>(table.data) + id * table.row_stride + head * table.head_stride;
  }
  SIMD_INLINE Rows of_neighbours(const Table& table) const { return rows(table, neighbours); }
  SIMD_INLINE Rows of_edges(const Table& table) const { return rows(table, numbers); }

  // A number for each head.
  SIMD_INLINE Reals read(const Real* from) const {
    return load_widened<NativeFormat<Real>>(from, heads);
  }
  SIMD_INLINE Reals read(const Rows& table, int edge) const {
    __builtin_prefetch(table.at(edge + kEdgesAhead));
    return read(table.at(edge));
  }
  SIMD_INLINE void write(Real* to, Reals values) const {
    store_narrowed<NativeFormat<Real>>(to, values, heads);
  }

  // to[edge] = each head's sum of terms. add(edge) gives a function of (head, column, that vector
  // of the edge's row, the sum so far).
  template <typename Add>
  SIMD_INLINE void sum_along_heads(const Rows table, int64_t depth, Numbers& to, Add add) const {
    if (heads == kFull && depth == kFull) return along_heads<1>(table, depth, to, add);
    if (heads == kFull && depth == 2 * kFull) return along_heads<2>(table, depth, to, add);
    along_heads<0>(table, depth, to, add);
  }

  // Each vector of the row at `to` becomes the sum of the edges' terms, plus what it held times its
  // head's factor. With no factors it is overwritten.
  template <typename Add>
  SIMD_INLINE void sum_across_edges(const Rows table, int64_t depth, Real* to, int64_t to_stride,
                                    const Reals* factors, Add add) const {
    const auto sum = [&](auto shape, int first_head, int64_t column) INLINED {
      across_edges(shape, table, first_head, column, to, to_stride, factors, add);
    };
    if (heads == kFull && depth == kFull) return sum(Shape<kFull, 1>{}, 0, 0);
    if (heads == kFull && depth == 2 * kFull) {
      for (int first = 0; first < kFull; first += kFull / 2) sum(Shape<kFull / 2, 2>{}, first, 0);
      return;
    }
    for (int h = 0; h < heads; ++h) {
      int64_t column = 0;
      for (; column + 8 * kFull <= depth; column += 8 * kFull) sum(Shape<1, 8>{}, h, column);
      for (; column + 2 * kFull <= depth; column += 2 * kFull) sum(Shape<1, 2>{}, h, column);
      if (column < depth) sum(Shape<1, 1>{}, h, column);
    }
  }

  int64_t head;
  int heads, count;
  bool is_first, is_last;
  // The block's edges, and then the next slots, whose rows are fetched ahead.
  int32_t neighbours[kBlockEdges + kEdgesAhead], numbers[kBlockEdges + kEdgesAhead];

 private:
  static constexpr int kVectorsInLine = 64 / sizeof(Reals);

  template <int heads, int vectors>
  struct Shape {};

  SIMD_INLINE Rows rows(const Table& table, const int32_t* ids) const {
    return {row(table, 0), table.row_stride, table.head_stride, ids};
  }

  // With self-loops, those in the index give way to the added ones. Returns the next slot.
  SIMD_INLINE int64_t fill(const Job& job, const Span& span, int64_t slot) {
    const int64_t stop = lesser(span.end, slot + kBlockEdges), edges = job.edges, node = span.node;
    const int32_t *const all_neighbours = job.neighbours, *const all_numbers = job.numbers;
    const bool self_loops = job.self_loops;
    int taken = 0;
    for (; slot < stop; ++slot) {
      const int32_t neighbour = neighbours[taken] = all_neighbours[slot];
      const bool is_added = (numbers[taken] = all_numbers[slot]) >= edges;
      taken += self_loops ? is_added | (neighbour != node) : !is_added;
    }
    count = taken;
    const int64_t ahead = lesser(slot, job.slots - kEdgesAhead);
    for (int i = 0; i < kEdgesAhead; ++i) {
      neighbours[taken + i] = ahead < 0 ? 0 : all_neighbours[ahead + i];
      numbers[taken + i] = ahead < 0 ? 0 : all_numbers[ahead + i];
    }
    return slot;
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

  // `vectors` in a head, for all the lanes' heads; or 0 for any shape.
  template <int vectors, typename Add>
  SIMD_INLINE void along_heads(const Rows table, int64_t depth, Numbers& to, Add add) const {
    const int64_t length = vectors ? vectors * kFull : depth, stride = table.head_stride;
    const int used = vectors ? kFull : heads;
    for (int edge = 0, edges = count; edge < edges; ++edge) {
      const Real *const from = table.at(edge), *const ahead = table.at(edge + kEdgesAhead);
      const auto add_term = add(edge);
      Reals sums[kFull];
      UNROLLED for (int h = 0; h < kFull; ++h) {
        sums[h] = Reals{};
        if (h >= used) continue;
        for (int64_t column = 0; column < length; column += kFull) {
          const int64_t at = h * stride + column;
          if (!vectors || (h * vectors + column / kFull) % kVectorsInLine == 0)
            __builtin_prefetch(ahead + at);
          sums[h] = add_term(h, column, load<Reals>(from + at), sums[h]);
        }
      }
      to[edge] = fold_each(sums);
    }
  }

  template <int kHeads, int kVectors, typename Add>
  SIMD_INLINE void across_edges(Shape<kHeads, kVectors>, const Rows table, int first_head,
                                int64_t first_column, Real* to, int64_t to_stride,
                                const Reals* factors, Add add) const {
    constexpr int kSums = kHeads * kVectors;
    const auto head_of = [&](int i) INLINED { return first_head + i / kVectors; };
    const auto column_of = [&](int i) INLINED { return first_column + i % kVectors * kFull; };
    Reals sums[kSums] = {};
    for (int edge = 0, edges = count; edge < edges; ++edge) {
      const Real *const from = table.at(edge), *const ahead = table.at(edge + kEdgesAhead);
      const auto add_term = add(edge);
      UNROLLED for (int i = 0; i < kSums; ++i) {
        const int64_t at = head_of(i) * table.head_stride + column_of(i);
        if (i % kVectorsInLine == 0) __builtin_prefetch(ahead + at);
        sums[i] = add_term(head_of(i), column_of(i), load<Reals>(from + at), sums[i]);
      }
    }
    UNROLLED for (int i = 0; i < kSums; ++i) {
      Real* const place = to + head_of(i) * to_stride + column_of(i);
      store(place,
            factors ? fma(load<Reals>(place), lane_of(*factors, head_of(i)), sums[i]) : sums[i]);
    }
  }
};

}  // namespace ascend_ragged::cpu::attention::SIMD_LEVEL
