// Both table passes over a full tile of 4, 8 or 16 columns, each as one loop through registers.
// Reading memory, computing and visiting the table then overlap. The bits are those of the general
// loops in table_passes.h.
#pragma once

#include "csrc/cpu/group_softmax/simd/part_totals.h"
#include "csrc/cpu/group_softmax/simd/results.h"
#include "csrc/cpu/group_softmax/simd/tile.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {

template <typename Format, Mode mode, int width, typename Id>
class FusedRows {
  using Stored = typename Format::Stored;
  using Floats = Vector<float>;
  using Step = Floats[kVectorsInStep];
  static constexpr int kFull = kLanes<float>;
  static constexpr int kStepElements = kVectorsInStep * kFull;
  static constexpr int kStepRows = kStepElements / width;
  static constexpr int kPiece = width < kFull ? width : kFull;
  // Only the softmax in float32 has its exponentials wait in the output.
  static constexpr bool kWaits = mode == kSoftmax && sizeof(Stored) == sizeof(float);

 public:
  // `ids` are those of the tile, and `ids_ahead` those of as many rows a little further on.
  FusedRows(Tile<Format, mode>& tile, Constant<width>, const Id* ids, const Id* ids_ahead,
            int64_t first_id)
      : values_(tile.values()),
        gradient_(tile.gradient()),
        out_(tile.out()),
        ids_(ids),
        ids_ahead_(ids_ahead),
        first_id_(first_id) {}

  SIMD_INLINE void add_terms(PartTotals<float>& totals) const {
    using Piece = Vector<float, kPiece>;
    float* const table = totals.cells();
    const auto count = totals.counter();
    for (int64_t at = 0, row = 0; at < kTileElements; at += kStepElements, row += kStepRows) {
      prefetch_slots(table, row);
      prefetch_rows(at);
      Step terms;
      read(values_ + at, terms);
      if constexpr (kIsGradient<mode>) {
        Step gradient;
        read(gradient_ + at, gradient);
        for (int v = 0; v < kVectorsInStep; ++v)
          terms[v] = gradient_term<mode>(terms[v], gradient[v]);
      } else {
        scaled_exp<float>(terms);
        if constexpr (kWaits) write(terms, out_ + at);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kStepRows; ++i) {
        const int64_t group = ids_[row + i] - first_id_;
#pragma GCC unroll 4
        for (int column = 0; column < width; column += kPiece) {
          float* cell = table + group * width + column;
          const int element = i * width + column;
          const auto* lanes = reinterpret_cast<const float*>(&terms[element / kFull]);
          store(cell, load<Piece>(cell) + load<Piece>(lanes + element % kFull));
        }
        count(group);
      }
    }
  }

  // Returns whether every total was in range.
  SIMD_INLINE bool write_results(const float* table) const {
    RangeWatch<float> watch;
    for (int64_t at = 0, row = 0; at < kTileElements; at += kStepElements, row += kStepRows) {
      prefetch_slots(table, row);
      Step results, gradient;
      read((kWaits ? out_ : values_) + at, results);
      if constexpr (kIsGradient<mode>) read(gradient_ + at, gradient);
      if constexpr (mode == kSoftmax && !kWaits) scaled_exp<float>(results);
#pragma GCC unroll 4
      for (int v = 0; v < kVectorsInStep; ++v) {
        const Floats total = totals_at<kFull>(table, row, v * kFull);
        if constexpr (kIsGradient<mode>) {
          results[v] = gradient_of<mode, float>(results[v], gradient[v], total);
        } else {
          watch.see(total);
          results[v] = mode == kSoftmax ? results[v] / total
                                        : log_share_of(results[v], log_of_total<float>(total));
        }
      }
      write(results, out_ + at);
    }
    return !any_lane(watch.failed());
  }

 private:
  static SIMD_INLINE void read(const Stored* from, Step& to) {
    for (int v = 0; v < kVectorsInStep; ++v) to[v] = load_widened<Format>(from + v * kFull, kFull);
  }

  static SIMD_INLINE void write(const Step& from, Stored* to) {
    for (int v = 0; v < kVectorsInStep; ++v) store_narrowed<Format>(to + v * kFull, from[v], kFull);
  }

  // The totals of `lanes` elements, from the `element`-th of the step that starts at `row`.
  template <int lanes>
  SIMD_INLINE Vector<float, lanes> totals_at(const float* table, int64_t row, int element) const {
    if constexpr (lanes == kPiece) {
      const int64_t group = ids_[row + element / width] - first_id_;
      return load<Vector<float, lanes>>(table + group * width + element % width);
    } else {
      return join(totals_at<lanes / 2>(table, row, element),
                  totals_at<lanes / 2>(table, row, element + lanes / 2));
    }
  }

  // Only the first pass gains by this, since the second finds its rows nearer.
  SIMD_INLINE void prefetch_rows(int64_t at) const {
    constexpr int kAhead = 2048 / sizeof(Stored), kLine = 64 / sizeof(Stored);
    for (int i = 0; i < kStepElements; i += kLine) {
      __builtin_prefetch(values_ + at + kAhead + i);
      __builtin_prefetch((kIsGradient<mode> ? gradient_ : out_) + at + kAhead + i);
    }
  }

  SIMD_INLINE void prefetch_slots(const float* table, int64_t row) const {
    if (!ids_ahead_) return;
#pragma GCC unroll 16
    for (int i = 0; i < kStepRows; ++i) {
      __builtin_prefetch(table + (ids_ahead_[row + i] - first_id_) * width);
    }
  }

  const Stored* const values_;
  const Stored* const gradient_;
  Stored* const out_;
  const Id* const ids_;
  const Id* const ids_ahead_;  // or null
  const int64_t first_id_;
};

// Calls body(FusedRows) if the tile suits them, and returns whether it did.
template <typename Format, Mode mode, typename Body>
SIMD_INLINE bool try_fused_rows(Tile<Format, mode>& tile, const TablePass& pass, Body body) {
  if constexpr (sizeof(typename Format::Real) == sizeof(float)) {
    constexpr int64_t kPrefetchRows = 32, kNearCells = 64 << 10;
    const Panel& panel = pass.panel;
    if (tile.size() != kTileElements || !pass.slots.ids.data || pass.shifts ||
        panel.out_row_stride != panel.width) {
      return false;
    }
    const bool prefetches = pass.slots.groups * panel.width > kNearCells &&
                            tile.first_row() + tile.rows() + kPrefetchRows <= pass.end;
    return with_ids(pass.slots, tile.first_row(), [&](const auto* ids) {
      const auto* ahead = prefetches ? ids + kPrefetchRows : nullptr;
      const auto run = [&](auto width) {
        body(FusedRows(tile, width, ids, ahead, pass.slots.first_id));
        return true;
      };
      if (panel.width == 4) return run(Constant<4>{});
      if (panel.width == 8) return run(Constant<8>{});
      return panel.width == 16 && run(Constant<16>{});
    });
  }
  return false;
}

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
