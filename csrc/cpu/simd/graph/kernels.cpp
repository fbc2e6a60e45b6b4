#include "csrc/cpu/simd/graph/kernels.h"

#include "csrc/cpu/simd/graph/runs.h"
#include "csrc/cpu/simd/graph/scan.h"
#include "csrc/cpu/simd/graph/share_table.h"
#include "csrc/cpu/simd/graph/table.h"
#include "csrc/cpu/simd/graph/tile.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {
namespace {

// Turns maxima into shifts. A total in range keeps a shift of 0, and so the very bits it would
// have had with no troublesome neighbour.
template <typename Real>
void drop_needless_shifts(const Real* totals, int64_t size, Real* maxima) {
  using Reals = Vector<Real>;
  for (int64_t i = 0; i < size; i += kLanes<Real>) {
    const auto needed = out_of_range<Real>(load<Reals>(totals + i));
    store(maxima + i, needed != 0 ? load<Reals>(maxima + i) : Reals{});
  }
}

template <typename Format, bool is_gradient>
void short_groups(const Panel& panel, const int64_t* bounds, int64_t count) {
  const int64_t width = panel.width, tile_rows = kTileElements / width;
  Tile<Format, is_gradient> tile(panel);
  TileBuffer<typename Format::Real> terms, totals, shifts;
  for (int64_t groups; count > 0; bounds += groups, count -= groups) {
    const int64_t limit = bounds[0] + tile_rows;
    groups = 1;
    while (groups + 8 <= count && bounds[groups + 8] <= limit) groups += 8;
    while (groups < count && bounds[groups + 1] <= limit) ++groups;
    if (bounds[groups] == bounds[0]) continue;

    tile.move_to(bounds[0], bounds[groups] - bounds[0]);
    tile.compute_terms(nullptr, terms.data);
    reduce_runs<Sum>(terms.data, bounds, groups, width, totals.data);
    if (tile.write_results(terms.data, totals.data)) continue;

    tile.read_values(terms.data);
    reduce_runs<Max>(terms.data, bounds, groups, width, shifts.data);
    drop_needless_shifts(totals.data, tile.size(), shifts.data);
    tile.compute_terms(shifts.data, terms.data);
    reduce_runs<Sum>(terms.data, bounds, groups, width, totals.data);
    tile.write_results(terms.data, totals.data);
  }
}

template <typename Real>
const Real* spread_shifts(const TablePass& pass, int64_t row, int64_t rows, Real* out) {
  if (!pass.shifts) return nullptr;
  spread_table(static_cast<const Real*>(pass.shifts), pass.slots, row, rows, pass.panel.width, out);
  return out;
}

template <typename Format, bool is_gradient>
void add_terms(const TablePass& pass, double* totals) {
  TileBuffer<typename Format::Real> terms, shifts;
  for_each_tile<Format, is_gradient>(pass, [&](auto& tile, int64_t row, int64_t rows) {
    tile.compute_terms(spread_shifts(pass, row, rows, shifts.data), terms.data);
    reduce_into_table<Sum>(terms.data, pass.slots, row, rows, pass.panel.width, totals);
    return true;
  });
}

template <typename Format>
void raise_maxima(const TablePass& pass, double* maxima) {
  TileBuffer<typename Format::Real> values;
  for_each_tile<Format, false>(pass, [&](auto& tile, int64_t row, int64_t rows) {
    tile.read_values(values.data);
    reduce_into_table<Max>(values.data, pass.slots, row, rows, pass.panel.width, maxima);
    return true;
  });
}

// Computing the terms again is cheaper than storing them, and lets half types be rounded once.
template <typename Format, bool is_gradient>
bool write_results(const TablePass& pass, const double* table) {
  using Real = typename Format::Real;
  const int64_t width = pass.panel.width;
  TileBuffer<Real> terms, totals, shifts;
  return for_each_tile<Format, is_gradient>(pass, [&](auto& tile, int64_t row, int64_t rows) {
    if (pass.slots.ids.data || row == pass.begin) {
      spread_table(table, pass.slots, row, rows, width, totals.data);
    }
    if (is_gradient) return tile.write_results(nullptr, totals.data);
    tile.compute_terms(spread_shifts(pass, row, rows, shifts.data), terms.data);
    return tile.write_results(terms.data, totals.data) || pass.shifts;
  });
}

template <typename Format>
constexpr SoftmaxKernels kForward = {short_groups<Format, false>, add_terms<Format, false>,
                                     raise_maxima<Format>,        write_results<Format, false>,
                                     add_share<Format, false>,    write_share<Format, false>};

template <typename Format>
constexpr SoftmaxKernels kGradient = {
    short_groups<Format, true>,  add_terms<Format, true>, nullptr,
    write_results<Format, true>, add_share<Format, true>, write_share<Format, true>};

}  // namespace

constexpr GraphKernels kGraphKernels = {
    {kForward<Float32>, kForward<Float16>, kForward<BFloat16>, kForward<Float64>},
    {kGradient<Float32>, kGradient<Float16>, kGradient<BFloat16>, kGradient<Float64>},
    summarise,
    find_changes,
    merge_tables<Sum>,
    merge_tables<Max>,
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
