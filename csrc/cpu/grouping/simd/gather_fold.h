// The one gather-and-fold: walks a group's slots, fetches each one's row, scales it, and folds it
// in registers, a strip of columns at a time.
#pragma once

#include "csrc/cpu/grouping/simd/folds.h"
#include "csrc/cpu/runtime/simd/row_span.h"

namespace ascend_ragged::cpu::fold::SIMD_LEVEL {

// Leaves out a spare loop that does not count. Returns how many slots do, exactly only for a mean.
static SIMD_INLINE int64_t settle_loops(const Job& job, Group& group) {
  const bool has_spare_loop = group.id < job.walk.spare_loops;
  if (!job.walk.self_loops) return (group.end -= has_spare_loop) - group.begin;
  group.replaced = group.id;
  group.spare_loop = has_spare_loop ? group.end - 1 : -1;
  int64_t rows = group.end - group.begin;
  if (job.finish != Finish::kMean && job.finish != Finish::kMeanFactor) return rows;
  for (int64_t i = group.begin; i < group.end - has_spare_loop; ++i)
    rows -= job.walk.far[i] == group.id;
  return rows;
}

// Where a slot's row comes from, and what scales it. With kSpans, a vector takes several rows.
enum Source { kSpans, kAdjacent, kGathered, kWeighted, kWeightedByHead };

// A strip of several vectors lies within the row, so the last may overlap the one before.
template <typename Format, Fold fold, int vectors, Source source>
class Strips {
  using F = Folding<Format, fold>;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  using Totals = Reals[vectors];
  static constexpr int kFull = kLanes<Real>, kColumns = vectors * kFull;

 public:
  static void fold_groups(const Job& job, int64_t first, const int64_t* bounds, int64_t count) {
    const Strips strips(job);
    for (int64_t i = 0; i < count; ++i) strips.run({first + i, bounds[i], bounds[i + 1]});
  }

 private:
  static constexpr int64_t kRowsAhead = 16, kPanelStrips = 1024 / kColumns;

  explicit SIMD_INLINE Strips(const Job& job)
      : job_(job), span_(source == kSpans ? job.width : kFull) {
    for (int lane = 0; lane < kFull; ++lane) columns_of_lanes_[lane] = lane % span_.width();
  }

  SIMD_INLINE int64_t column_of(int64_t strip) const {
    return vectors == 1 ? strip * kColumns : lesser(strip * kColumns, job_.width - kColumns);
  }

  SIMD_INLINE void run(Group group) const {
    const int64_t rows = source >= kGathered ? settle_loops(job_, group) : group.end - group.begin;
    const int64_t at = job_.finish == Finish::kPiece ? 0 : group.id * job_.width;
    if (fold == kSum && job_.finish == Finish::kMeanFactor) group.begin = group.end = 0;
    // The hardware fetches ahead along only a few wide rows at once.
    const int64_t batch = source == kSpans ? kShortSum * span_.step() / span_.width()
                          : source == kAdjacent && job_.width > 64 ? 4
                                                                   : kShortSum;
    Reals panel[kPanelStrips * vectors];
    for (int64_t strip = 0; strip * kColumns < job_.width; ++strip) {
      const int64_t column = column_of(strip);
      const int lanes = vectors == 1 ? lesser<int64_t>(kFull, job_.width - column) : kFull;
      Totals totals;
      if (group.end - group.begin <= batch) {
        fold_rows(group, group.begin, group.end, column, totals);
      } else {
        if (strip % kPanelStrips == 0) fold_panel(group, batch, strip, panel);
        UNROLLED for (int v = 0; v < vectors; ++v) totals[v] =
            panel[strip % kPanelStrips * vectors + v];
      }
      F::finish(job_, at + column, lanes, totals, rows);
    }
  }

  template <typename Of>
  static SIMD_INLINE Reals read(Elements rows, int64_t at) {
    if constexpr (vectors == 1) return Reader<Of>(rows).at(at);
    return load_widened<Of>(static_cast<const typename Of::Stored*>(rows.data) + at, kFull);
  }

  // Of the strip's vector that starts at `column`.
  SIMD_INLINE auto weight_of(int64_t edge, int64_t column) const {
    if constexpr (source == kWeightedByHead) {
      const auto* const heads =
          static_cast<const decltype(+Mask<Real>{}[0])*>(job_.head_of_column) + column;
      const Reals weights = Reader<NativeFormat<Real>>(job_.weights).at(edge * job_.heads + *heads);
      return permute<Real>(weights, load<Mask<Real>>(heads) - *heads);
    } else {
      return source == kWeighted ? static_cast<const Real*>(job_.weights.data)[edge] : Real{1};
    }
  }

  SIMD_INLINE void fold_rows(const Group& group, int64_t begin, int64_t end, int64_t column,
                             Totals& totals) const {
    const int64_t width = job_.width;
    Totals pivots = {};
    if (F::kHasPivots && job_.pivots.data) {
      UNROLLED for (int v = 0; v < vectors; ++v) pivots[v] =
          read<Format>(job_.pivots, group.id * width + column + v * kFull);
    }
    if constexpr (source == kSpans) {
      const int size = (end - begin) * width;
      const Reals pivot = permute<Real>(pivots[0], columns_of_lanes_);
      totals[0] = span_.template reduce<F>(size, [&](int at) INLINED {
        return F::term(read<Format>(job_.src, begin * width + lesser(at, size)), pivot);
      });
      return;
    }

    const Walk& walk = job_.walk;
    const int64_t ahead = end + kRowsAhead <= walk.slots ? kRowsAhead : 0;
    UNROLLED for (int v = 0; v < vectors; ++v) totals[v] = broadcast<Real>(F::kIdentity);
    for (int64_t i = begin; i < end; ++i) {
      uint64_t row = i, edge = 0;
      if constexpr (source >= kGathered) {
        Reader<Format>(job_.src).prefetch(walk.far[i + ahead] * width + column, kColumns);
        row = walk.far[i];
        if (source >= kWeighted) {
          Reader<NativeFormat<Real>>(job_.weights)
              .prefetch(walk.numbers[i + ahead] * (source == kWeighted ? 1 : job_.heads), 1);
          edge = walk.numbers[i];
        }
        // A Graph's ids come from the caller. Checking them here spares a pass over them.
        if (__builtin_expect(row >= walk.rows || (source >= kWeighted && edge >= walk.weight_rows),
                             0)) {
          __atomic_store_n(&job_.flags->met_bad_id, true, __ATOMIC_RELAXED);
          break;
        }
        if (__builtin_expect(row == group.replaced, 0) && i != group.spare_loop) continue;
      }
      UNROLLED for (int v = 0; v < vectors; ++v) {
        const int64_t at = row * width + column + v * kFull;
        const Reals x = read<Format>(job_.src, at),
                    weight = weight_of(edge, column + v * kFull) - Reals{};
        if constexpr (fold == kTiedShares) {
          const Reals share = read<NativeFormat<Real>>({job_.gradient, job_.src.count}, at);
          totals[v] = fma(weight * pivots[v] == x ? weight : Reals{}, share, totals[v]);
        } else if constexpr (fold == kSum && source >= kWeighted) {
          totals[v] = fma(weight, x, totals[v]);
        } else {
          totals[v] = F::combine(F::term(weight * x, pivots[v]), totals[v]);
        }
      }
    }
  }

  // A long group goes a batch of rows at a time, through all the panel's strips.
  __attribute__((noinline)) void fold_panel(const Group& group, int64_t batch, int64_t first_strip,
                                            Reals* totals) const {
    using Wide = WideVector<Real>;
    Wide wide[kPanelStrips * vectors];
    const int strips = lesser(kPanelStrips, (job_.width - 1) / kColumns + 1 - first_strip);
    const int count = strips * vectors;
    for (int v = 0; v < count; ++v) wide[v] = Wide{}, totals[v] = broadcast<Real>(F::kIdentity);
    for (int64_t first = group.begin; first < group.end; first += batch) {
      const int64_t next = lesser(first + batch, group.end);
      for (int strip = 0; strip < strips; ++strip) {
        Reals part[vectors], *const into = totals + strip * vectors;
        fold_rows(group, first, next, column_of(first_strip + strip), part);
        UNROLLED for (int v = 0; v < vectors; ++v) into[v] = F::combine(into[v], part[v]);
      }
      // Sums move into the wide type before they can drift.
      if (!F::kAdds || ((next - group.begin) % kShortSum >= batch && next < group.end)) continue;
      for (int v = 0; v < count; ++v) {
        wide[v] += __builtin_convertvector(totals[v], Wide);
        totals[v] = Reals{};
      }
    }
    for (int v = 0; F::kAdds && v < count; ++v) totals[v] = __builtin_convertvector(wide[v], Reals);
  }

  const Job job_;  // A copy cannot be what the stores overwrite.
  const RowSpan<Real> span_;
  Mask<Real> columns_of_lanes_;
};

template <typename Format, Fold fold, Source source>
constexpr auto strips_for(int64_t vectors) {
  // Only the plain sums gain enough from every size of strip to be worth its code.
  constexpr int kWide = fold == kSum ? 8 : 4, kMiddle = fold == kSum ? 4 : 1,
                kNarrow = fold == kSum ? 2 : 1;
  return vectors >= kWide     ? Strips<Format, fold, kWide, source>::fold_groups
         : vectors >= kMiddle ? Strips<Format, fold, kMiddle, source>::fold_groups
         : vectors >= kNarrow ? Strips<Format, fold, kNarrow, source>::fold_groups
                              : Strips<Format, fold, 1, source>::fold_groups;
}

template <typename Format, Fold fold>
void fold_groups(const Job& job, int64_t first, const int64_t* bounds, int64_t count) {
  constexpr int kFull = kLanes<typename Format::Real>;
  auto chosen = strips_for<Format, fold, kGathered>(job.width / kFull);
  if constexpr (fold != kTiedShares) {
    if (!job.walk.far) chosen = strips_for<Format, fold, kAdjacent>(job.width / kFull);
    if (!job.walk.far && job.width <= kFull) chosen = Strips<Format, fold, 1, kSpans>::fold_groups;
  }
  // The guards allow an extreme no weights in a half type.
  if constexpr (fold == kSum || (fold != kExponentials && sizeof(typename Format::Stored) > 2)) {
    if (job.weights.data) chosen = strips_for<Format, fold, kWeightedByHead>(job.width / kFull);
    if (job.weights.data && job.heads == 1)
      chosen = strips_for<Format, fold, kWeighted>(job.width / kFull);
  }
  chosen(job, first, bounds, count);
}

template <typename Format, Fold fold>
void finish_hub(const Job& job, Group hub, const void* pieces, int64_t count) {
  using F = Folding<Format, fold>;
  using Real = typename Format::Real;
  const int64_t rows = settle_loops(job, hub);
  for_each_vector<Real>(job.width, [&](int64_t column, int lanes) {
    WideVector<Real> sum{};
    Vector<Real> total[] = {broadcast<Real>(F::kIdentity)};
    for (int64_t i = 0; i < count; ++i) {
      const Real* const from = static_cast<const Real*>(pieces) + i * job.width + column;
      const auto piece = load_widened<NativeFormat<Real>>(from, lanes);
      sum += __builtin_convertvector(piece, WideVector<Real>);
      total[0] = F::combine(total[0], piece);
    }
    if (F::kAdds) total[0] = __builtin_convertvector(sum, Vector<Real>);
    F::finish(job, hub.id * job.width + column, lanes, total, rows);
  });
}

}  // namespace ascend_ragged::cpu::fold::SIMD_LEVEL
