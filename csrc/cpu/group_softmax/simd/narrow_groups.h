// Short groups of adjacent rows that are no wider than a vector.
// A step may run past its group: what it reads there is masked, and what it writes there the next
// group overwrites.
#pragma once

#include "csrc/cpu/group_softmax/simd/results.h"
#include "csrc/cpu/group_softmax/simd/tile.h"
#include "csrc/cpu/runtime/simd/row_span.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {

template <typename Format, Mode mode, bool fills_vector>
class NarrowGroups {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  static constexpr int kFull = kLanes<Real>;

 public:
  static int64_t most_rows(int64_t width) {
    return lesser<int64_t>(kTileElements, kMostSpanSteps * RowSpan<Real>(width).step()) / width;
  }

  static void run(const Panel& panel, const int64_t* bounds, int64_t count) {
    Tile<Format, mode> tile(panel);
    TileBuffer<Real> terms;
    const NarrowGroups self(panel.width);
    const bool is_window = tile.is_window();
    // The gradient of a window uses no buffer.
    const int64_t tile_rows =
        (kIsGradient<mode> && is_window ? 1 << 20 : kTileElements) / panel.width;
    const int64_t overrun_rows = (2 * kFull + panel.width - 1) / panel.width;
    for (int64_t groups; count > 0; bounds += groups, count -= groups) {
      const int64_t limit = bounds[0] + tile_rows;
      groups = bounds[count] <= limit ? count : 1;
      while (groups + 8 <= count && bounds[groups + 8] <= limit) groups += 8;
      while (groups < count && bounds[groups + 1] <= limit) ++groups;

      tile.move_to(bounds[0], bounds[groups] - bounds[0]);
      if (!kIsGradient<mode>) tile.compute_terms(nullptr, terms.data);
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
      return {values + begin, kIsGradient<mode> ? gradient + begin : nullptr,
              kIsGradient<mode> ? nullptr : terms + begin, out + begin, end - begin};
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

  explicit SIMD_INLINE NarrowGroups(int width) : span_(width) {}

  // A step may run past the groups that end by the row `roomy_end`. Returns whether every total was
  // in range.
  __attribute__((noinline)) bool run_unshifted(const Group start, const int64_t* bounds,
                                               int64_t count, int64_t roomy_end) const {
    const NarrowGroups self = *this;  // A copy stays in registers across the stores.
    RangeWatch<Real> watch;
    const int64_t* const last = bounds + count;
    Group group = start;
    const auto advance = [&]() __attribute__((always_inline)) {
      group = group.part(group.size, group.size + int(bounds[1] - bounds[0]) * self.span_.width());
      ++bounds;
      return group;
    };
    while (bounds < last && bounds[1] <= roomy_end) watch.see(self.finish<false>(advance()));
    while (bounds < last) watch.see(self.finish<true>(advance()));
    return kIsGradient<mode> || !span_.any(watch.failed());
  }

  __attribute__((noinline)) void run_with_shifts(const Group start, const int64_t* bounds,
                                                 int64_t count) const {
    if constexpr (!kIsGradient<mode>) {
      TileBuffer<Real> shifted;
      for (int64_t i = 0; i < count; ++i) {
        Group group = start.part((bounds[i] - bounds[0]) * span_.width(),
                                 (bounds[i + 1] - bounds[0]) * span_.width());
        const Reals total = total_of<true>(group);
        if (!span_.any(out_of_range<Real>(total))) continue;
        const auto value_at = [&](int at) { return group.template read<true>(group.values, at); };
        const Reals shift =
            shift_for<Real>(total, span_.template reduce<Max>(group.size, value_at));
        for (int at = 0; at < group.size; at += span_.step()) {
          Reals x[] = {value_at(at) - shift, value_at(at + span_.lanes()) - shift};
          scaled_exp<Real>(x);
          store(shifted.data + at, x[0]);
          store(shifted.data + at + span_.lanes(), x[1]);
        }
        group.terms = shifted.data;
        finish<true>(group, shift);
      }
    }
  }

  // Writes the results and returns the total.
  template <bool exact>
  SIMD_INLINE Reals finish(const Group& group, Reals shift = Reals{}) const {
    const Reals total = total_of<exact>(group), reciprocal = 1 / total;
    const Reals log_total = log_of_total<Real>(total);
    const auto write = [&](int at) __attribute__((always_inline)) {
      Reals result;
      if constexpr (kIsGradient<mode>) {
        result = gradient_of<mode, Real>(group.template read<exact>(group.values, at),
                                         group.template read<exact>(group.gradient, at), total);
      } else if constexpr (mode == kLogSoftmax) {
        result = log_share_of(group.template read<exact>(group.values, at) - shift, log_total);
      } else {
        result = share_of<Real>(load<Reals>(group.terms + at), total, reciprocal);
      }
      store_narrowed<Format>(group.out + at, result, group.template lanes_at<exact>(at));
    };
    int at = 0;
    do {
      write(at);
      write(at + span_.lanes());
    } while ((at += span_.step()) < group.size);
    return total;
  }

  template <bool exact>
  SIMD_INLINE Reals total_of(const Group& group) const {
    return span_.template reduce<Sum>(group.size, [&](int at) __attribute__((always_inline)) {
      if constexpr (kIsGradient<mode>) {
        return gradient_term<mode>(group.template read<exact>(group.values, at),
                                   group.template read<exact>(group.gradient, at));
      } else {
        return load<Reals>(group.terms + at);
      }
    });
  }

  const RowSpan<Real, fills_vector> span_;
};

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
