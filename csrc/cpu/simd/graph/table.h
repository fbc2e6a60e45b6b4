// Moves a tile's rows to and from a table with a slot for each group. Rows are moved in whole
// vectors: the surplus lands in a slot's padding, or in a buffer's next row before that is written.
#pragma once

#include "csrc/cpu/simd/graph/kernels.h"
#include "csrc/cpu/simd/graph/runs.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <int lanes>
struct LaneCount {
  static constexpr int kValue = lanes;
};

// Calls move(LaneCount, offset in the tile, offset in the table) for each vector of each row.
template <typename Id, typename Move>
SIMD_INLINE void walk_ids(const Id* ids, int64_t first_id, int64_t pitch, int64_t rows,
                          int64_t width, Move move) {
  const auto walk = [&](auto padded, int64_t slot_size) __attribute__((always_inline)) {
    constexpr int kPadded = decltype(padded)::kValue;
    constexpr int kStep = kPadded < kLanes<double> ? kPadded : kLanes<double>;
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) {
      if constexpr (kPadded == 8) __builtin_prefetch(ids + row + 512, 0, 2);
      const int64_t slot = (ids[row] - first_id) * slot_size;
      for (int64_t column = 0; column < slot_size; column += kStep) {
        move(LaneCount<kStep>{}, row * width + column, slot + column);
      }
    }
  };
  if (pitch == 1) return walk(LaneCount<1>{}, 1);
  if (pitch == 2) return walk(LaneCount<2>{}, 2);
  if (pitch == 4) return walk(LaneCount<4>{}, 4);
  if (pitch == 8) return walk(LaneCount<8>{}, 8);
  if (pitch == 16) return walk(LaneCount<8>{}, 16);
  walk(LaneCount<8>{}, pitch);
}

template <typename Move>
SIMD_INLINE void walk_slots(const Slots& slots, int64_t first_row, int64_t rows, int64_t width,
                            Move move) {
  const auto [ids, first_id, pitch] = slots;
  if (ids.is_64_bit) {
    walk_ids(static_cast<const int64_t*>(ids.data) + first_row, first_id, pitch, rows, width, move);
  } else {
    walk_ids(static_cast<const int32_t*>(ids.data) + first_row, first_id, pitch, rows, width, move);
  }
}

// Reduces all the rows into the table's first slot.
template <typename Reduction, typename Real>
void reduce_into_one_slot(const Real* values, int64_t rows, int64_t width, double* table) {
  constexpr int kStep = kLanes<Real>;
  constexpr Real kIdentity = Reduction::kIdentity;
  // Narrow rows are taken several at a time.
  const int64_t span = width < kStep ? kStep / width * width : width;
  const Real* end = values + rows * width;
  for (int64_t column = 0; column < span; column += kStep) {
    const Real* from = values + column;
    const Real* last = span > width ? end - span : end;
    auto total = reduce_vectors<Reduction>(broadcast(kIdentity), from, last, span);
    if (span > width) {
      const int rest = static_cast<int>(end - from);
      total = Reduction::combine(total, keep_first(load<Vector<Real>>(from), rest, kIdentity));
    }
    const int64_t lanes = lesser<int64_t>(kStep, span - column);
    for (int64_t first = 0; first < lanes; first += width) {
      for (int64_t lane = 0; lane < lesser(lanes, width); ++lane) {
        double& cell = table[column + lane];
        cell = Reduction::combine(cell, static_cast<double>(total[first + lane]));
      }
    }
  }
}

template <typename Reduction, typename Real>
void reduce_into_table(const Real* values, const Slots& slots, int64_t first_row, int64_t rows,
                       int64_t width, double* table) {
  if (!slots.ids.data) return reduce_into_one_slot<Reduction>(values, rows, width, table);
  walk_slots(slots, first_row, rows, width, [=](auto lanes, int64_t element, int64_t cell) {
    constexpr int kCount = decltype(lanes)::kValue;
    if constexpr (kCount == 1) {
      table[cell] = Reduction::combine(table[cell], static_cast<double>(values[element]));
    } else {
      store(table + cell, Reduction::combine(load_as<double, kCount>(table + cell),
                                             load_as<double, kCount>(values + element)));
    }
  });
}

// Gives each row of `out` a copy of its slot.
template <typename Cell, typename Real>
void spread_table(const Cell* table, const Slots& slots, int64_t first_row, int64_t rows,
                  int64_t width, Real* out) {
  if (!slots.ids.data) {
    for (int64_t column = 0; column < width; ++column) out[column] = table[column];
    for (int64_t done = width; done < rows * width; done *= 2) {
      __builtin_memcpy(out + done, out, lesser(done, rows * width - done) * sizeof(Real));
    }
    return;
  }
  walk_slots(slots, first_row, rows, width, [=](auto lanes, int64_t element, int64_t cell) {
    constexpr int kCount = decltype(lanes)::kValue;
    if constexpr (kCount == 1) {
      out[element] = static_cast<Real>(table[cell]);
    } else {
      store(out + element, load_as<Real, kCount>(table + cell));
    }
  });
}

template <typename Reduction>
void merge_tables(double* into, const double* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) into[i] = Reduction::combine(into[i], from[i]);
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
