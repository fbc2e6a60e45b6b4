// The passes over rows whose groups are totalled in a table.
#pragma once

#include "csrc/cpu/group_softmax/simd/fused_rows.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {

template <typename Format, Mode mode>
class TablePasses {
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  using Rows = Tile<Format, mode>;

 public:
  static void add_terms(const TablePass& pass, const PartMemory& part) {
    TileBuffer<Real> terms;
    PartTotals<Real> totals(part, pass.slots);
    for_each_tile<Format, mode>(pass, [&](Rows& tile) {
      if (try_fused_rows(tile, pass, [&](const auto rows) { rows.add_terms(totals); })) return;
      compute_terms(pass, tile, terms.data);
      totals.add(terms.data, pass.slots, tile.first_row(), tile.rows(), pass.panel.width);
      if (Real* place = tile.waiting_place()) copy_rows(terms.data, 0, place, 0, 1, tile.size());
    });
    totals.finish();
  }

  static bool write_results(const TablePass& pass, const void* cells) {
    const Real* table = static_cast<const Real*>(cells);
    TileBuffer<Real> terms, totals;
    bool in_range = true;
    for_each_tile<Format, mode>(pass, [&](Rows& tile) {
      if (!try_fused_rows(tile, pass,
                          [&](const auto rows) { in_range &= rows.write_results(table); })) {
        if (pass.slots.ids.data || tile.first_row() == pass.begin) {
          spread(table, pass, tile, totals.data);
        }
        const Real* waiting = tile.waiting_place();
        if (mode == kSoftmax && !waiting) compute_terms(pass, tile, terms.data);
        if (mode == kLogSoftmax) shift_values(pass, tile, terms.data);
        in_range &= write_tile(tile, waiting ? waiting : terms.data, totals.data);
      }
      tile.deliver();
    });
    return in_range;
  }

  static void find_maxima(const TablePass& pass, const PartMemory& part) {
    Real* table = static_cast<Real*>(part.cells);
    clear_table<Real>(table, pass.slots, Max::kIdentity);
    TileBuffer<Real> values;
    for_each_tile<Format, mode>(pass, [&](Rows& tile) {
      tile.read_values(values.data);
      if (pass.slots.ids.data) {
        reduce_into_table<Max>(values.data, pass.slots, tile.first_row(), tile.rows(),
                               pass.panel.width, table, [](int64_t) {});
      } else {
        reduce_into_one_slot<Max>(values.data, tile.rows(), pass.panel.width, table);
      }
    });
  }

  static void choose_shifts(void* totals, const void* maxima, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i += kLanes<Real>) {
      Real* total = static_cast<Real*>(totals) + i;
      store(total,
            shift_for<Real>(load<Reals>(total), load<Reals>(static_cast<const Real*>(maxima) + i)));
    }
  }

 private:
  static void spread(const Real* table, const TablePass& pass, const Rows& tile, Real* to) {
    spread_table(table, pass.slots, tile.first_row(), tile.rows(), pass.panel.width, to);
  }

  // The terms take the place of their shifts.
  static void compute_terms(const TablePass& pass, const Rows& tile, Real* terms) {
    if (pass.shifts) spread(static_cast<const Real*>(pass.shifts), pass, tile, terms);
    tile.compute_terms(pass.shifts ? terms : nullptr, terms);
  }

  static void shift_values(const TablePass& pass, const Rows& tile, Real* to) {
    if (!pass.shifts) return tile.read_values(to);
    spread(static_cast<const Real*>(pass.shifts), pass, tile, to);
    for_each_vector<Real>(tile.size(), [&](int64_t i, int lanes) {
      store(to + i, load_widened<Format>(tile.values() + i, lanes) - load<Reals>(to + i));
    });
  }

  // The log-softmax has shifted values for terms. Returns whether every total was in range.
  static bool write_tile(Rows& tile, const Real* terms, Real* totals) {
    const auto *values = tile.values(), *gradient = tile.gradient();
    auto* out = tile.out();
    tile.pad(totals, SoftmaxRange<Real>::kLeastTotal);
    RangeWatch<Real> watch;
    const auto write = [=, &watch](int64_t i, int lanes) __attribute__((always_inline)) {
      const auto total = load<Reals>(totals + i);
      Reals result;
      if constexpr (kIsGradient<mode>) {
        result = gradient_of<mode, Real>(load_widened<Format>(values + i, lanes),
                                         load_widened<Format>(gradient + i, lanes), total);
      } else {
        watch.see(total);
        const Reals term = load_widened<NativeFormat<Real>>(terms + i, lanes);
        result = mode == kSoftmax ? term / total : log_share_of(term, log_of_total<Real>(total));
      }
      store_narrowed<Format>(out + i, result, lanes);
    };
    for_each_vector<Real>(tile.size(), write);
    return !any_lane(watch.failed());
  }
};

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
