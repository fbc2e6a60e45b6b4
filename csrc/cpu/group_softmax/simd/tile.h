// A few rows of a panel, seen as flat arrays: in place where they are dense, and staged where not.
// Elementwise steps then fill every lane, however narrow the rows or small the groups.
#pragma once

#include "csrc/cpu/group_softmax/simd/results.h"
#include "csrc/cpu/runtime/simd/formats.h"
#include "csrc/cpu/runtime/simd/staging.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {

// One vector of exponentials is a long chain of dependent instructions.
constexpr int kVectorsInStep = 4;

// Padded for the vectors that start in a tile's last row.
template <typename T>
struct alignas(64) TileBuffer {
  T data[kTileElements + 64];
};

template <typename Format, Mode mode>
class Tile {
 public:
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;

  explicit Tile(const Panel& panel)
      : panel_(panel), in_place_(!panel.order && panel.out_row_stride == panel.width) {}

  void move_to(int64_t first_row, int64_t rows) {
    first_row_ = first_row;
    rows_ = rows;
    values_ = rows_of(panel_.values, staged_values_.data);
    if constexpr (kIsGradient<mode>) gradient_ = rows_of(panel_.gradient, staged_gradient_.data);
  }

  // Whether the tile is a window on the tensors themselves, whose later rows follow it.
  bool is_window() const {
    const auto is_dense = [&](const Matrix& matrix) {
      return matrix.column_stride == 1 && matrix.row_stride == panel_.width;
    };
    return in_place_ && is_dense(panel_.values) && is_dense(panel_.gradient);
  }

  int64_t first_row() const { return first_row_; }
  int64_t rows() const { return rows_; }
  int64_t size() const { return rows_ * panel_.width; }
  const Stored* values() const { return values_; }
  const Stored* gradient() const { return gradient_; }

  // Results go here, and count once `deliver` has been called.
  Stored* out() { return in_place_ ? first_out() : staged_out_.data; }

  void deliver() const {
    if (panel_.order) {
      scatter_rows(staged_out_.data, static_cast<Stored*>(panel_.out), panel_.out_row_stride,
                   panel_.order + first_row_, rows_, panel_.width);
    } else if (!in_place_) {
      copy_rows(staged_out_.data, panel_.width, first_out(), panel_.out_row_stride, rows_,
                panel_.width);
    }
  }

  // Where exponentials can wait for a later pass without being rounded, or null.
  Real* waiting_place() const {
    const bool fits = mode == kSoftmax && sizeof(Stored) == sizeof(Real) && in_place_;
    return fits ? reinterpret_cast<Real*>(first_out()) : nullptr;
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
    if constexpr (kIsGradient<mode>) {
      for_each_vector<Real>(count, [=](int64_t i, int lanes) __attribute__((always_inline)) {
        store(terms + i, gradient_term<mode>(load_widened<Format>(values + i, lanes),
                                             load_widened<Format>(gradient + i, lanes)));
      });
    } else {
      int64_t i = 0;
      for (; i + kVectorsInStep * kLanes<Real> <= count; i += kVectorsInStep * kLanes<Real>) {
        exponentiate<kVectorsInStep>(values, shifts, i, kLanes<Real>, terms);
      }
      for (; i < count; i += kLanes<Real>) {
        exponentiate<1>(values, shifts, i, lesser<int64_t>(kLanes<Real>, count - i), terms);
      }
    }
    pad(terms, 0);
  }

  // What vectors read past the end must be harmless: stale subnormals would be slow.
  void pad(Real* buffer, Real value) const {
    for (int i = 0; i < 2; ++i) {
      store(buffer + size() + i * 64 / sizeof(Real), broadcast<Real, 64 / sizeof(Real)>(value));
    }
  }

 private:
  Stored* first_out() const {
    return static_cast<Stored*>(panel_.out) + first_row_ * panel_.out_row_stride;
  }

  const Stored* rows_of(const Matrix& matrix, Stored* buffer) const {
    return panel_.order
               ? gather_rows(matrix, panel_.order + first_row_, rows_, panel_.width, buffer)
               : dense_rows(matrix, first_row_, rows_, panel_.width, buffer);
  }

  template <int vectors>
  static SIMD_INLINE void exponentiate(const Stored* values, const Real* shifts, int64_t start,
                                       int lanes, Real* terms) {
    Reals x[vectors];
    for (int v = 0; v < vectors; ++v) {
      const int64_t i = start + v * kLanes<Real>;
      x[v] = load_widened<Format>(values + i, lanes);
      if (shifts) x[v] -= load<Reals>(shifts + i);
    }
    scaled_exp<Real>(x);
    for (int v = 0; v < vectors; ++v) store(terms + start + v * kLanes<Real>, x[v]);
  }

  const Panel& panel_;
  const bool in_place_;
  int64_t first_row_ = 0, rows_ = 0;
  const Stored* values_ = nullptr;
  const Stored* gradient_ = nullptr;
  TileBuffer<Stored> staged_values_, staged_gradient_, staged_out_;
};

// Calls body(tile) down the pass's rows.
template <typename Format, Mode mode, typename Body>
void for_each_tile(const TablePass& pass, Body body) {
  const int64_t tile_rows = kTileElements / pass.panel.width;
  Tile<Format, mode> tile(pass.panel);
  for (int64_t row = pass.begin; row < pass.end; row += tile_rows) {
    tile.move_to(row, lesser(tile_rows, pass.end - row));
    body(tile);
  }
}

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
