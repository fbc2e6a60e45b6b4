// Both passes over one thread's share of unsorted rows, with a table of its own.
//
// Totals are kept in the type of the arithmetic, so the table is half the size of one of doubles.
// A slot that has taken kTermsPerFlush terms is moved into a table of doubles, which keeps a hub
// accurate. Only those slots' lines of that table are ever touched.
#pragma once

#include "csrc/cpu/simd/graph/table.h"
#include "csrc/cpu/simd/graph/tile.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <typename Real>
class ShareTable {
 public:
  explicit ShareTable(const SharePass& pass)
      : pitch_(pass.rows.slots.pitch),
        groups_(pass.groups),
        totals_(static_cast<Real*>(pass.totals)),
        flushed_(pass.flushed),
        counts_(pass.counts) {
    __builtin_memset(totals_, 0, (groups_ * pitch_ * sizeof(Real) + 63) / 64 * 64);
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

  void finish() {
    for (int64_t group = 0; any_flushed_ && group < groups_; ++group) {
      if (counts_[group] < kFlushed) continue;
      for (int64_t cell = group * pitch_; cell < (group + 1) * pitch_; ++cell) {
        totals_[cell] = static_cast<Real>(flushed_[cell] + totals_[cell]);
      }
    }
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

// Exponentials wait in the output between the passes, where that can hold them exactly.
template <typename Format, bool is_gradient>
typename Format::Real* waiting_place(const Panel& panel, int64_t row, int64_t rows) {
  using Real = typename Format::Real;
  const bool fits = !is_gradient && sizeof(typename Format::Stored) == sizeof(Real) &&
                    panel.out_row_stride == panel.width && rows * panel.width % kLanes<Real> == 0;
  return fits ? static_cast<Real*>(panel.out) + row * panel.width : nullptr;
}

template <typename Format, bool is_gradient>
void add_share(const SharePass& share) {
  using Real = typename Format::Real;
  const TablePass& pass = share.rows;
  TileBuffer<Real> terms;
  ShareTable<Real> table(share);
  for_each_tile<Format, is_gradient>(pass, [&](auto& tile, int64_t row, int64_t rows) {
    tile.compute_terms(nullptr, terms.data);
    table.add(terms.data, pass.slots, row, rows, pass.panel.width);
    if (Real* place = waiting_place<Format, is_gradient>(pass.panel, row, rows)) {
      copy_rows(terms.data, 0, place, 0, 1, tile.size());
    }
    return true;
  });
  table.finish();
}

template <typename Format, bool is_gradient>
bool write_share(const SharePass& share, const void* const* tables, int64_t table_count) {
  using Real = typename Format::Real;
  const TablePass& pass = share.rows;
  // Random reads of lines that another core wrote are slow, so its table is streamed in once. The
  // table of doubles is free by now to take the sums.
  const Real* table = static_cast<const Real*>(tables[0]);
  const int64_t cells = share.groups * pass.slots.pitch;
  Real* sums = reinterpret_cast<Real*>(share.flushed);
  for (int64_t other = 1; other < table_count; ++other, table = sums) {
    const Real* more = static_cast<const Real*>(tables[other]);
    for (int64_t i = 0; i < cells; i += kLanes<Real>) {
      __builtin_prefetch(table + i + 512);
      __builtin_prefetch(more + i + 512);
      store(sums + i, load<Vector<Real>>(table + i) + load<Vector<Real>>(more + i));
    }
  }

  TileBuffer<Real> terms, totals;
  return for_each_tile<Format, is_gradient>(pass, [&](auto& tile, int64_t row, int64_t rows) {
    spread_table(table, pass.slots, row, rows, pass.panel.width, totals.data);
    const Real* place = waiting_place<Format, is_gradient>(pass.panel, row, rows);
    if (!is_gradient && !place) tile.compute_terms(nullptr, terms.data);
    return tile.write_results(place ? place : terms.data, totals.data);
  });
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
