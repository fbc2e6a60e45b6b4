// Moves a tile's rows to and from a table with a slot for each group. Rows are moved in whole
// vectors: the surplus lands in a slot's padding, or in a buffer's next row before that is written.
#pragma once

#include "csrc/cpu/grouping/simd/kernels.h"
#include "csrc/cpu/runtime/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <typename Body>
SIMD_INLINE auto with_ids(const Slots& slots, int64_t first_row, Body body) {
  return with_type(slots.ids, [&](const auto* ids)
                                  __attribute__((always_inline)) { return body(ids + first_row); });
}

// For each row, calls move(a vector of the size to move, offset in the tile, offset in the table)
// on each piece, and then done(group).
template <typename Real, typename Move, typename Done>
SIMD_INLINE void walk_slots(const Slots& slots, int64_t first_row, int64_t rows, int64_t width,
                            Move move, Done done) {
  const int64_t first_id = slots.first_id, pitch = slots.pitch;
  with_ids(slots, first_row, [&](const auto* ids) __attribute__((always_inline)) {
    const auto walk = [&](auto unit, int64_t slot_size) __attribute__((always_inline)) {
      constexpr int kUnit = decltype(unit)::kValue;
      constexpr int kStep = kUnit < kLanes<Real> ? kUnit : kLanes<Real>;
#pragma GCC unroll 2
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t group = ids[row] - first_id;
        for (int64_t column = 0; column < slot_size; column += kStep) {
          move(Vector<Real, kStep>{}, row * width + column, group * slot_size + column);
        }
        done(group);
      }
    };
    if (pitch == 1) return walk(Constant<1>{}, 1);
    if (pitch == 2) return walk(Constant<2>{}, 2);
    if (pitch == 4) return walk(Constant<4>{}, 4);
    if (pitch == 8) return walk(Constant<8>{}, 8);
    if (pitch == 16) return walk(Constant<16>{}, 16);
    walk(Constant<8>{}, pitch);
  });
}

// Reduces all the rows into one slot.
template <typename Reduction, typename Real, typename Cell>
void reduce_into_one_slot(const Real* values, int64_t rows, int64_t width, Cell* slot) {
  using Reals = Vector<Real>;
  constexpr int kStep = kLanes<Real>;
  constexpr Real kIdentity = Reduction::kIdentity;
  // Narrow rows are taken several at a time.
  const int64_t span = width < kStep ? kStep / width * width : width, size = rows * width;
  for (int64_t column = 0; column < span; column += kStep) {
    Reals parts[4];
    for (Reals& part : parts) part = broadcast(kIdentity);
    int64_t at = 0;
    for (; at + 4 * span <= size; at += 4 * span) {
      for (int i = 0; i < 4; ++i) {
        parts[i] = Reduction::combine(parts[i], load<Reals>(values + at + i * span + column));
      }
    }
    for (; at < size; at += span) {
      const auto last = keep_first(load<Reals>(values + at + column), size - at, kIdentity);
      parts[0] = Reduction::combine(parts[0], last);
    }
    const Reals total = Reduction::combine(Reduction::combine(parts[0], parts[1]),
                                           Reduction::combine(parts[2], parts[3]));
    const int64_t lanes = lesser<int64_t>(kStep, span - column);
    for (int64_t first = 0; first < lanes; first += width) {
      for (int64_t lane = 0; lane < lesser(lanes, width); ++lane) {
        Cell& cell = slot[column + lane];
        cell = Reduction::combine(cell, static_cast<Cell>(total[first + lane]));
      }
    }
  }
}

// Calls done(group) after each row.
template <typename Reduction, typename Real, typename Done>
SIMD_INLINE void reduce_into_table(const Real* values, const Slots& slots, int64_t first_row,
                                   int64_t rows, int64_t width, Real* table, Done done) {
  const auto reduce = [=](auto piece, int64_t element, int64_t cell) {
    using Piece = decltype(piece);
    store(table + cell,
          Reduction::combine(load<Piece>(table + cell), load<Piece>(values + element)));
  };
  walk_slots<Real>(slots, first_row, rows, width, reduce, done);
}

// Gives each row of `out` a copy of its slot.
template <typename Real>
void spread_table(const Real* table, const Slots& slots, int64_t first_row, int64_t rows,
                  int64_t width, Real* out) {
  if (!slots.ids.data) {
    __builtin_memcpy(out, table, width * sizeof(Real));
    for (int64_t done = width; done < rows * width; done *= 2) {
      __builtin_memcpy(out + done, out, lesser(done, rows * width - done) * sizeof(Real));
    }
    return;
  }
  const auto copy = [=](auto piece, int64_t element, int64_t cell) {
    store(out + element, load<decltype(piece)>(table + cell));
  };
  walk_slots<Real>(slots, first_row, rows, width, copy, [](int64_t) {});
}

template <typename Real>
void clear_table(Real* table, const Slots& slots, Real value) {
  constexpr int64_t kLine = 64 / sizeof(Real);
  const int64_t cells = (slots.groups * slots.pitch + kLine - 1) / kLine * kLine;
  for (int64_t i = 0; i < cells; i += kLanes<Real>) store(table + i, broadcast(value));
}

template <typename Reduction, typename Real>
void merge_tables(const void* const* tables, int64_t count, int64_t begin, int64_t end,
                  void* into) {
  using Reals = Vector<Real>;
  for (int64_t i = begin; i < end; i += kLanes<Real>) {
    Reals merged = broadcast<Real>(Reduction::kIdentity);
    for (int64_t table = 0; table < count; ++table) {
      const Real* cells = static_cast<const Real*>(tables[table]) + i;
      __builtin_prefetch(cells + 2048 / sizeof(Real));
      merged = Reduction::combine(merged, load<Reals>(cells));
    }
    store(static_cast<Real*>(into) + i, merged);
  }
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
