// Short groups of adjacent rows that are no wider than a vector.
//
// A vector takes a power of two of rows, its span, and a step takes two vectors, so most groups of
// a real graph need one step and no branch is mispredicted. A step may run past its group: what it
// reads there is masked, and what it writes there the next group overwrites.
#pragma once

#include "csrc/cpu/simd/graph/results.h"
#include "csrc/cpu/simd/graph/tile.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

// Where the width divides a vector, the span is a constant.
template <typename Format, bool is_gradient, bool fills_vector>
class NarrowGroups {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  static constexpr int kFull = kLanes<Real>;
  // The error of a float sum grows with its length.
  static constexpr int kMostSteps = 128;

 public:
  static int64_t most_rows(int64_t width) {
    return lesser<int64_t>(kTileElements, kMostSteps * 2 * span_of(width)) / width;
  }

  static void run(const Panel& panel, const int64_t* bounds, int64_t count) {
    Tile<Format, is_gradient> tile(panel);
    TileBuffer<Real> terms;
    const NarrowGroups self(panel.width);
    const bool is_window = tile.is_window();
    // The gradient of a window uses no buffer.
    const int64_t tile_rows = (is_gradient && is_window ? 1 << 20 : kTileElements) / panel.width;
    const int64_t overrun_rows = (2 * kFull + panel.width - 1) / panel.width;
    for (int64_t groups; count > 0; bounds += groups, count -= groups) {
      const int64_t limit = bounds[0] + tile_rows;
      groups = bounds[count] <= limit ? count : 1;
      while (groups + 8 <= count && bounds[groups + 8] <= limit) groups += 8;
      while (groups < count && bounds[groups + 1] <= limit) ++groups;
      if (bounds[groups] == bounds[0]) continue;

      tile.move_to(bounds[0], bounds[groups] - bounds[0]);
      if (!is_gradient) tile.compute_terms(nullptr, terms.data);
      const Group start{tile.values(), tile.gradient(), terms.data, tile.out(), 0};
      const int64_t roomy_end = bounds[is_window ? count : groups] - overrun_rows;
      if (!self.run_unshifted(start, bounds, groups, roomy_end))
        self.run_with_shifts(start, bounds, groups);
      tile.deliver();
    }
  }

 private:
  struct Group {
    const Stored* values;
    const Stored* gradient;
    const Real* terms;
    Stored* out;
    int size;

    SIMD_INLINE Group part(int begin, int end) const {
      return {values + begin, is_gradient ? gradient + begin : nullptr,
              is_gradient ? nullptr : terms + begin, out + begin, end - begin};
    }

    // An exact access stays within the group.
    template <bool exact>
    SIMD_INLINE int lanes_at(int at) const {
      return exact ? greater(0, lesser(kFull, size - at)) : kFull;
    }

    template <bool exact>
    SIMD_INLINE Reals read(const Stored* from, int at) const {
      return load_widened<Format>(from + at, lanes_at<exact>(at));
    }
  };

  static SIMD_INLINE int span_of(int width) {
    while (2 * width <= kFull) width *= 2;
    return width;
  }

  explicit SIMD_INLINE NarrowGroups(int width) : width_(width), span_(span_of(width)) {}

  // A step may run past the groups that end by the row `roomy_end`. Returns whether every total was
  // in range.
  __attribute__((noinline)) bool run_unshifted(const Group start, const int64_t* bounds,
                                               int64_t count, int64_t roomy_end) const {
    const NarrowGroups self = *this;  // A copy stays in registers across the stores.
    RangeWatch<Real> watch;
    const int64_t* const last = bounds + count;
    Group group = start;
    const auto advance = [&]() __attribute__((always_inline)) {
      group = group.part(group.size, group.size + int(bounds[1] - bounds[0]) * self.width_);
      ++bounds;
      return group.size > 0;
    };
    while (bounds < last && bounds[1] <= roomy_end) {
      if (advance()) watch.see(self.finish<false>(group));
    }
    while (bounds < last) {
      if (advance()) watch.see(self.finish<true>(group));
    }
    return is_gradient || !in_span(watch.failed());
  }

  __attribute__((noinline)) void run_with_shifts(const Group start, const int64_t* bounds,
                                                 int64_t count) const {
    if constexpr (!is_gradient) {
      TileBuffer<Real> shifted;
      for (int64_t i = 0; i < count; ++i) {
        Group group =
            start.part((bounds[i] - bounds[0]) * width_, (bounds[i + 1] - bounds[0]) * width_);
        if (group.size == 0) continue;
        const Reals total = total_of<true>(group);
        if (!in_span(out_of_range<Real>(total))) continue;
        const auto value_at = [&](int at) { return group.template read<true>(group.values, at); };
        const Reals shift = shift_for<Real>(total, reduce<Max>(group.size, value_at));
        for (int at = 0; at < group.size; at += 2 * span()) {
          Reals x[] = {value_at(at) - shift, value_at(at + span()) - shift};
          scaled_exp<Real>(x);
          store(shifted.data + at, x[0]);
          store(shifted.data + at + span(), x[1]);
        }
        group.terms = shifted.data;
        finish<true>(group);
      }
    }
  }

  // Writes the results and returns the total.
  template <bool exact>
  SIMD_INLINE Reals finish(const Group& group) const {
    const Reals total = total_of<exact>(group), reciprocal = 1 / total;
    const auto write = [&](int at) __attribute__((always_inline)) {
      Reals result;
      if constexpr (is_gradient) {
        result = group.template read<exact>(group.values, at) *
                 (group.template read<exact>(group.gradient, at) - total);
      } else {
        result = share_of<Real>(load<Reals>(group.terms + at), total, reciprocal);
      }
      store_narrowed<Format>(group.out + at, result, group.template lanes_at<exact>(at));
    };
    int at = 0;
    do {
      write(at);
      write(at + span());
    } while ((at += 2 * span()) < group.size);
    return total;
  }

  template <bool exact>
  SIMD_INLINE Reals total_of(const Group& group) const {
    return reduce<Sum>(group.size, [&](int at) __attribute__((always_inline)) {
      if constexpr (is_gradient) {
        return group.template read<exact>(group.values, at) *
               group.template read<exact>(group.gradient, at);
      } else {
        return load<Reals>(group.terms + at);
      }
    });
  }

  // Each lane of the span gets the reduction of its column.
  template <typename Reduction, typename VectorAt>
  SIMD_INLINE Reals reduce(int size, VectorAt vector_at) const {
    Reals first = broadcast<Real>(Reduction::kIdentity), second = first;
    int at = 0;
    for (; size - at > 2 * span(); at += 2 * span()) {
      first = Reduction::combine(first, vector_at(at));
      second = Reduction::combine(second, vector_at(at + span()));
    }
    const Mask<Real> lanes = lane_numbers<Real>();
    first = lanes < size - at ? Reduction::combine(first, vector_at(at)) : first;
    second =
        lanes + span() < size - at ? Reduction::combine(second, vector_at(at + span())) : second;
    Reals total = Reduction::combine(first, second);
    for (int distance = span() / 2; distance >= width_; distance /= 2) {
      const Mask<Real> partners = lanes + distance;
      total = Reduction::combine(
          total, permute<Real>(total, partners < span() ? partners : partners - span()));
    }
    return total;
  }

  SIMD_INLINE bool in_span(Mask<Real> mask) const {
    return any_lane(mask & (lane_numbers<Real>() < span()));
  }

  SIMD_INLINE int span() const { return fills_vector ? kFull : span_; }

  const int width_, span_;
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
