// The one gather-and-fold: walks a group's slots, fetches each one's row, scales it, and folds it
// in registers, a strip of columns at a time.
#pragma once

#include "csrc/cpu/grouping/simd/folds.h"
#include "csrc/cpu/runtime/simd/row_span.h"

namespace ascend_ragged::cpu::fold::SIMD_LEVEL {

// Sets which of a group's slots count, and returns how many do; that is exact for a mean alone.
static SIMD_INLINE int64_t settle_loops(const Job& job, Group& group) {
  const bool has_spare_loop = group.id < job.walk.spare_loops;
  if (!job.walk.self_loops) return (group.end -= has_spare_loop) - group.begin;
  group.replaced = group.id;
  group.spare_loop = has_spare_loop ? group.end - 1 : -1;
  int64_t rows = group.end - group.begin;
  if (job.finish != Finish::kMean && job.finish != Finish::kMeanFactor) return rows;
  for (int64_t i = group.begin; i < group.end - has_spare_loop; ++i)
    rows -= integer_at(job.walk.far, i) == group.id;
  return rows;
}

// A strip of several vectors lies within the row, so the last may overlap the one before. With
// `spans`, rows are narrow and adjacent, so that a vector takes several.
template <typename Format, Fold fold, int vectors, bool spans>
class Strips {
  using F = Folding<Format, fold>;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  static constexpr int kFull = kLanes<Real>, kColumns = vectors * kFull;

 public:
  static void fold_groups(const Job& job, int64_t first, const int64_t* bounds, int64_t count) {
    const Strips strips(job);
    for (int64_t i = 0; i < count; ++i) strips.run({first + i, bounds[i], bounds[i + 1]});
  }

 private:
  static constexpr int64_t kRowsAhead = vectors >= 4 ? 8 : 16, kPanelStrips = 1024 / kColumns;

  explicit SIMD_INLINE Strips(const Job& job) : job_(job), span_(spans ? job.width : kFull) {
    for (int lane = 0; lane < kFull; ++lane) columns_of_lanes_[lane] = lane % span_.width();
  }

  SIMD_INLINE int64_t column_of(int64_t strip) const {
    return vectors == 1 ? strip * kColumns : lesser(strip * kColumns, job_.width - kColumns);
  }

  SIMD_INLINE void run(Group group) const {
    const int64_t rows = settle_loops(job_, group),
                  at = job_.finish == Finish::kPiece ? 0 : group.id;
    if (job_.finish == Finish::kMeanFactor) group.begin = group.end = 0;
    // The hardware fetches ahead along only a few wide rows at once.
    const int64_t batch = spans ? kShortSum * span_.step() / span_.width()
                          : !job_.walk.far.data && job_.width > 64 ? 4
                                                                   : kShortSum;
    Reals panel[kPanelStrips * vectors];
    for (int64_t strip = 0; strip * kColumns < job_.width; ++strip) {
      const int64_t column = column_of(strip);
      Reals totals[vectors];
      if (group.end - group.begin <= batch) {
        fold_rows(group, group.begin, group.end, column, totals);
      } else {
        if (strip % kPanelStrips == 0) fold_panel(group, batch, strip, panel);
        UNROLLED for (int v = 0; v < vectors; ++v) totals[v] =
            panel[strip % kPanelStrips * vectors + v];
      }
      F::finish(job_, at * job_.width + column,
                vectors == 1 ? lesser<int64_t>(kFull, job_.width - column) : kFull, totals, rows);
    }
  }

  // A Graph's ids come from the caller. Checking them here spares a pass over them.
  SIMD_INLINE int64_t within(int64_t id, int64_t count) const {
    if (__builtin_expect(static_cast<uint64_t>(id) < static_cast<uint64_t>(count), 1)) return id;
    __atomic_store_n(&job_.flags->met_bad_id, true, __ATOMIC_RELAXED);
    return 0;
  }

  template <typename Of>
  static SIMD_INLINE Reals read(Elements rows, int64_t at) {
    if constexpr (vectors == 1) return Reader<Of>(rows).at(at);
    return load_widened<Of>(static_cast<const typename Of::Stored*>(rows.data) + at, kFull);
  }

  SIMD_INLINE void fold_rows(const Group& group, int64_t begin, int64_t end, int64_t column,
                             Reals (&totals)[vectors]) const {
    const int64_t width = job_.width, heads = job_.heads;
    const Walk& walk = job_.walk;
    Reals pivots[vectors] = {};
    if (F::kHasPivots && job_.pivots.data) {
      UNROLLED for (int v = 0; v < vectors; ++v) pivots[v] =
          read<Format>(job_.pivots, group.id * width + column + v * kFull);
      if (spans) pivots[0] = permute<Real>(pivots[0], columns_of_lanes_);
    }
    if constexpr (spans) {
      const int size = (end - begin) * width;
      totals[0] = span_.template reduce<F>(size, [&](int at) INLINED {
        return F::term(read<Format>(job_.src, begin * width + lesser(at, size)), pivots[0]);
      });
      return;
    }

    // weight(v) scales vector v of the row that starts at element `at`.
    const auto add = [&](int64_t at, auto weight) INLINED {
      UNROLLED for (int v = 0; v < vectors; ++v) {
        const Reals x = read<Format>(job_.src, at + v * kFull);
        const auto w = weight(v);
        if constexpr (fold == kTiedShares) {
          const Reals factor =
              read<NativeFormat<Real>>({job_.gradient, job_.src.count}, at + v * kFull);
          totals[v] = fma(w * pivots[v] == x ? w - Reals{} : Reals{}, factor, totals[v]);
        } else {
          totals[v] = F::combine(F::term(w * x, pivots[v]), totals[v]);
        }
      }
    };
    const auto each_slot = [&](auto take) INLINED {
      const Reader<Format> src(job_.src);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t ahead = integer_at(walk.far, lesser(i + kRowsAhead, walk.slots - 1));
        src.prefetch(ahead * width + column, kColumns);
        const int64_t row = integer_at(walk.far, i);
        if (__builtin_expect(row == group.replaced, 0) && i != group.spare_loop) continue;
        take(i, within(row, walk.rows) * width + column);
      }
    };
    const auto number_of = [&](int64_t i) INLINED {
      if (!walk.numbers.data) return i;
      const int64_t ahead = integer_at(walk.numbers, lesser(i + 32, walk.slots - 1));
      Reader<NativeFormat<Real>>(job_.weights).prefetch(ahead * heads, 1);
      return within(integer_at(walk.numbers, i), walk.weight_rows);
    };
    const auto one = [](int) INLINED { return Real{1}; };

    UNROLLED for (int v = 0; v < vectors; ++v) totals[v] = broadcast<Real>(F::kIdentity);
    if (!walk.far.data) {
      for (int64_t i = begin; i < end; ++i) add(i * width + column, one);
    } else if (fold == kExponentials || !job_.weights.data) {
      each_slot([&](int64_t, int64_t at) INLINED { add(at, one); });
    } else if (heads == 1) {
      each_slot([&](int64_t i, int64_t at) INLINED {
        const Reals weight = broadcast(static_cast<const Real*>(job_.weights.data)[number_of(i)]);
        add(at, [=](int) INLINED { return weight; });
      });
    } else {
      const auto* const head_of =
          static_cast<const decltype(+Mask<Real>{}[0])*>(job_.head_of_column);
      each_slot([&](int64_t i, int64_t at) INLINED {
        const int64_t first = number_of(i) * heads;
        add(at, [&](int v) INLINED {
          const auto* const of_lanes = head_of + column + v * kFull;
          return permute<Real>(Reader<NativeFormat<Real>>(job_.weights).at(first + *of_lanes),
                               load<Mask<Real>>(of_lanes) - *of_lanes);
        });
      });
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

template <typename Format, Fold fold>
void fold_groups(const Job& job, int64_t first, const int64_t* bounds, int64_t count) {
  const int64_t vectors = job.width / kLanes<typename Format::Real>;
  const bool spans = !job.walk.far.data && job.width <= kLanes<typename Format::Real>;
  (vectors >= 8   ? Strips<Format, fold, 8, false>::fold_groups
   : vectors >= 4 ? Strips<Format, fold, 4, false>::fold_groups
   : vectors >= 2 ? Strips<Format, fold, 2, false>::fold_groups
   : spans        ? Strips<Format, fold, 1, true>::fold_groups
                  : Strips<Format, fold, 1, false>::fold_groups)(job, first, bounds, count);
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
