// The elementwise steps of the softmax and its gradient. They see a tile as one flat array, so
// they fill every lane however narrow the rows or small the groups.
#pragma once

#include "csrc/cpu/simd/exp.h"
#include "csrc/cpu/simd/formats.h"
#include "csrc/cpu/simd/graph/kernels.h"
#include "csrc/cpu/simd/staging.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

// Padded for the vectors that start in a tile's last row.
template <typename T>
struct alignas(64) TileBuffer {
  T data[kTileElements + 64];
};

template <typename Format, bool is_gradient>
class Tile {
 public:
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;

  explicit Tile(const Panel& panel) : panel_(panel) {}

  int64_t size() const { return rows_ * panel_.width; }

  void move_to(int64_t first_row, int64_t rows) {
    rows_ = rows;
    if (panel_.order) return gather(panel_.order + first_row);
    out_ = static_cast<Stored*>(panel_.out) + first_row * panel_.out_row_stride;
    values_ = dense_rows(panel_.values, first_row, rows, panel_.width, staged_values_.data);
    if constexpr (is_gradient) {
      gradient_ = dense_rows(panel_.gradient, first_row, rows, panel_.width, staged_gradient_.data);
    }
  }

  void read_values(Real* to) const {
    const Stored* values = values_;
    for_each_vector<Real>(size(), [=](int64_t i, int lanes) {
      store(to + i, load_widened<Format>(values + i, lanes));
    });
    pad(to, 0);
  }

  // `shifts` may be null.
  void compute_terms(const Real* shifts, Real* terms) const {
    const Stored *values = values_, *gradient = gradient_;
    const int64_t count = size();
    if constexpr (is_gradient) {
      for_each_vector<Real>(count, [=](int64_t i, int lanes) __attribute__((always_inline)) {
        __builtin_prefetch(values + i + kTileElements, 0, 2);
        __builtin_prefetch(gradient + i + kTileElements, 0, 2);
        store(terms + i,
              load_widened<Format>(values + i, lanes) * load_widened<Format>(gradient + i, lanes));
      });
    } else {
      constexpr int kInStep = 4;
      int64_t i = 0;
      for (; i + kInStep * kLanes<Real> <= count; i += kInStep * kLanes<Real>) {
        exponentiate<kInStep>(values, shifts, i, kLanes<Real>, terms);
      }
      for (; i < count; i += kLanes<Real>) {
        exponentiate<1>(values, shifts, i, lesser<int64_t>(kLanes<Real>, count - i), terms);
      }
    }
    pad(terms, 0);
  }

  // Returns whether every total was in range. The gradient reads no terms and has no range.
  bool write_results(const Real* terms, Real* totals) {
    const bool in_place = !order_ && (panel_.out_row_stride == panel_.width || rows_ == 1);
    Stored* out = in_place ? out_ : staged_out_.data;
    const Stored *values = values_, *gradient = gradient_;
    pad(totals, SoftmaxRange<Real>::kLeastTotal);
    Mask<Real> failed{};
    for_each_vector<Real>(size(), [=, &failed](int64_t i,
                                               int lanes) __attribute__((always_inline)) {
      const auto total = load<Reals>(totals + i);
      __builtin_prefetch(out + i + kTileElements, 1, 2);
      if constexpr (is_gradient) {
        __builtin_prefetch(values + i + kTileElements, 0, 2);
        __builtin_prefetch(gradient + i + kTileElements, 0, 2);
        const Reals centred = load_widened<Format>(gradient + i, lanes) - total;
        store_narrowed<Format>(out + i, load_widened<Format>(values + i, lanes) * centred, lanes);
      } else {
        failed |= out_of_range<Real>(total);
        // A true division makes a group of one exactly 1.
        store_narrowed<Format>(out + i, load<Reals>(terms + i) / total, lanes);
      }
    });
    if (order_) {
      scatter_rows(out, static_cast<Stored*>(panel_.out), panel_.out_row_stride, order_, rows_,
                   panel_.width);
    } else if (!in_place) {
      copy_rows(out, panel_.width, out_, panel_.out_row_stride, rows_, panel_.width);
    }
    int64_t any_failed = 0;
    for (int lane = 0; lane < kLanes<Real>; ++lane) any_failed |= failed[lane];
    return any_failed == 0;
  }

 private:
  void gather(const int64_t* order) {
    order_ = order;
    values_ = gather_rows(panel_.values, order, rows_, panel_.width, staged_values_.data);
    if constexpr (is_gradient) {
      gradient_ = gather_rows(panel_.gradient, order, rows_, panel_.width, staged_gradient_.data);
    }
    // The arithmetic hides the wait for the lines of these results and of the next tile.
    for (int64_t row = 0; row < rows_; ++row) {
      prefetch_row(static_cast<Stored*>(panel_.out) + order[row] * panel_.out_row_stride,
                   panel_.width);
      if (order + rows_ + row >= panel_.order + panel_.order_count) continue;
      const int64_t next = order[rows_ + row];
      prefetch_row(static_cast<const Stored*>(panel_.values.data) + next * panel_.values.row_stride,
                   panel_.width);
      if constexpr (is_gradient) {
        prefetch_row(
            static_cast<const Stored*>(panel_.gradient.data) + next * panel_.gradient.row_stride,
            panel_.width);
      }
    }
  }

  template <int vectors>
  static SIMD_INLINE void exponentiate(const Stored* values, const Real* shifts, int64_t start,
                                       int lanes, Real* terms) {
    Reals x[vectors];
    for (int v = 0; v < vectors; ++v) {
      const int64_t i = start + v * kLanes<Real>;
      __builtin_prefetch(values + i + kTileElements, 0, 2);
      x[v] = load_widened<Format>(values + i, lanes);
      if (shifts) x[v] -= load<Reals>(shifts + i);
    }
    scaled_exp<Real>(x);
    for (int v = 0; v < vectors; ++v) store(terms + start + v * kLanes<Real>, x[v]);
  }

  // What vectors read past the end must be harmless: stale subnormals would be slow.
  void pad(Real* buffer, Real value) const {
    store(buffer + size(), broadcast<Real, 64 / sizeof(Real)>(value));
  }

  const Panel& panel_;
  int64_t rows_ = 0;
  const int64_t* order_ = nullptr;
  const Stored* values_ = nullptr;
  const Stored* gradient_ = nullptr;
  Stored* out_ = nullptr;
  TileBuffer<Stored> staged_values_, staged_gradient_, staged_out_;
};

// Calls body(tile, first_row, rows) down the pass's rows for as long as it returns true.
template <typename Format, bool is_gradient, typename Body>
bool for_each_tile(const TablePass& pass, Body body) {
  const int64_t tile_rows = kTileElements / pass.panel.width;
  Tile<Format, is_gradient> tile(pass.panel);
  for (int64_t row = pass.begin; row < pass.end; row += tile_rows) {
    const int64_t rows = lesser(tile_rows, pass.end - row);
    tile.move_to(row, rows);
    if (!body(tile, row, rows)) return false;
  }
  return true;
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
