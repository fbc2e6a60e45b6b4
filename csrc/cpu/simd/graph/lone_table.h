// Both passes over unsorted rows by one thread, with a table that no other core touches.
//
// Totals are kept in the type of the arithmetic, so the table is half the size of one of doubles.
// A slot that has taken kTermsPerFlush terms is moved into a table of doubles, which keeps a hub
// accurate. Only those slots' lines of that table are ever touched.
#pragma once

#include "csrc/cpu/simd/graph/table.h"
#include "csrc/cpu/simd/graph/tile.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <typename Real>
class LoneTable {
 public:
  LoneTable(const LonePass& pass)
      : pitch_(pass.all.slots.pitch),
        groups_(pass.groups),
        totals_(static_cast<Real*>(pass.totals)),
        flushed_(pass.flushed),
        counts_(pass.counts) {
    __builtin_memset(totals_, 0, groups_ * pitch_ * sizeof(Real));
    __builtin_memset(counts_, 0, groups_);
  }

  void add(const Real* terms, const Slots& slots, int64_t first_row, int64_t rows, int64_t width) {
    if (slots.ids.is_64_bit) {
      add(terms, static_cast<const int64_t*>(slots.ids.data) + first_row, slots.first_id, rows,
          width);
    } else {
      add(terms, static_cast<const int32_t*>(slots.ids.data) + first_row, slots.first_id, rows,
          width);
    }
  }

  const Real* finish() {
    for (int64_t group = 0; any_flushed_ && group < groups_; ++group) {
      if (counts_[group] < kFlushed) continue;
      for (int64_t cell = group * pitch_; cell < (group + 1) * pitch_; ++cell) {
        totals_[cell] = static_cast<Real>(flushed_[cell] + totals_[cell]);
      }
    }
    return totals_;
  }

 private:
  static constexpr int kTermsPerFlush = 64;
  static constexpr int kFlushed = 128;  // Added to the count of a slot that has been flushed.

  template <typename Id>
  void add(const Real* terms, const Id* ids, int64_t first_id, int64_t rows, int64_t width) {
    Real* const totals = totals_;
    uint8_t* const counts = counts_;
    const auto add_rows = [&](auto lanes, int64_t pitch) __attribute__((always_inline)) {
      constexpr int kCount = decltype(lanes)::kValue;
      using Piece = Vector < Real, kCount<kLanes<Real> ? kCount : kLanes<Real>>;
      for (int64_t row = 0; row < rows; ++row, terms += width) {
        const int64_t group = ids[row] - first_id;
        Real* slot = totals + group * pitch;
        for (int64_t column = 0; column < pitch; column += sizeof(Piece) / sizeof(Real)) {
          store(slot + column, load<Piece>(slot + column) + load<Piece>(terms + column));
        }
        if (__builtin_expect(++counts[group] & kTermsPerFlush, 0)) flush(group);
      }
    };
    if (pitch_ == 1) return add_rows(LaneCount<1>{}, 1);
    if (pitch_ == 2) return add_rows(LaneCount<2>{}, 2);
    if (pitch_ == 4) return add_rows(LaneCount<4>{}, 4);
    if (pitch_ == 8) return add_rows(LaneCount<8>{}, 8);
    add_rows(LaneCount<8>{}, pitch_);
  }

  __attribute__((noinline)) void flush(int64_t group) {
    const bool first = counts_[group] < kFlushed;
    for (int64_t cell = group * pitch_; cell < (group + 1) * pitch_; ++cell) {
      flushed_[cell] = (first ? 0 : flushed_[cell]) + totals_[cell];
      totals_[cell] = 0;
    }
    counts_[group] = kFlushed;
    any_flushed_ = true;
  }

  int64_t pitch_, groups_;
  Real* totals_;
  double* flushed_;
  uint8_t* counts_;
  bool any_flushed_ = false;
};

template <typename Format, bool is_gradient>
bool run_lone_pass(const LonePass& pass) {
  using Real = typename Format::Real;
  const TablePass& all = pass.all;
  const int64_t width = all.panel.width, tile_rows = kTileElements / width;
  Tile<Format, is_gradient> tile(all.panel);
  TileBuffer<Real> terms, totals;
  // The thread's own exponentials wait in the output, where that can hold them exactly.
  const auto waiting_place = [&](int64_t row) -> Real* {
    const bool fits = !is_gradient && sizeof(typename Format::Stored) == sizeof(Real) &&
                      all.panel.out_row_stride == width && tile.size() % kLanes<Real> == 0;
    return fits && row >= pass.own_begin && row < pass.own_end
               ? static_cast<Real*>(all.panel.out) + row * width
               : nullptr;
  };

  // Every thread adds the rows in the same order, and so gets the same totals.
  LoneTable<Real> table(pass);
  const int64_t cuts[] = {all.begin, pass.own_begin, pass.own_end, all.end};
  for (int part = 0; part < 3; ++part) {
    for (int64_t row = cuts[part]; row < cuts[part + 1]; row += tile_rows) {
      const int64_t rows = lesser(tile_rows, cuts[part + 1] - row);
      tile.move_to(row, rows);
      tile.compute_terms(nullptr, terms.data);
      table.add(terms.data, all.slots, row, rows, width);
      if (Real* place = waiting_place(row)) copy_rows(terms.data, 0, place, 0, 1, tile.size());
    }
  }

  const Real* finished = table.finish();
  for (int64_t row = pass.own_begin; row < pass.own_end; row += tile_rows) {
    const int64_t rows = lesser(tile_rows, pass.own_end - row);
    tile.move_to(row, rows);
    spread_table(finished, all.slots, row, rows, width, totals.data);
    const Real* place = waiting_place(row);
    if (!is_gradient && !place) tile.compute_terms(nullptr, terms.data);
    if (!tile.write_results(place ? place : terms.data, totals.data)) return false;
  }
  return true;
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
