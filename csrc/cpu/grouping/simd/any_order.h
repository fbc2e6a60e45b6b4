// The passes that take rows as they come: into a table with a slot for each group, and back out.
// Narrow rows go a tile at a time, so that the arithmetic fills every lane.
#pragma once

#include "csrc/cpu/grouping/simd/folds.h"
#include "csrc/cpu/grouping/simd/table.h"
#include "csrc/cpu/runtime/simd/staging.h"

namespace ascend_ragged::cpu::fold::SIMD_LEVEL {

template <typename Format, Fold fold>
class AnyOrder {
  using F = Folding<Format, fold>;
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Reals = Vector<Real>;
  static constexpr int64_t kOverrun = 64;

 public:
  static void fill_table(const Job& job, const Slots& slots, int64_t begin, int64_t end,
                         const PartTable& table) {
    Real* const cells = static_cast<Real*>(table.cells);
    int64_t* const counts = table.counts;
    __builtin_memset(counts, 0, slots.groups * sizeof *counts);
    if (job.finish == Finish::kMeanFactor) {
      return with_ids(slots, 0, [=](const auto* ids) {
        for (int64_t row = begin; row < end; ++row) ++counts[ids[row]];
      });
    }
    clear_table<Real>(cells, slots, F::kIdentity);
    const auto count = [&, counts](int64_t group) INLINED {
      if (__builtin_expect(++counts[group] % uint64_t{kShortSum} == 0, 0) && F::kAdds)
        spill(table, slots.pitch, group);
    };
    alignas(64) Real terms[kTileElements + kOverrun] = {};
    const int64_t width = job.width, tile_rows = kTileElements / width;
    for (int64_t first = begin; first < end; first += tile_rows) {
      const int64_t rows = lesser(tile_rows, end - first);
      const bool in_place = !F::kHasPivots && !job.far_of_rows.data &&
                            sizeof(Stored) == sizeof(Real) &&
                            (first + rows) * width + kOverrun <= job.src.count;
      if (fold == kSum && job.far_of_rows.data) {
        gather_terms(job, first, rows, terms);
      } else if (!in_place) {
        for_each_term(job, slots.ids, first, rows,
                      [&](int64_t i, int, Reals term) INLINED { store(terms + i, term); });
      }
      const Real* values =
          in_place ? static_cast<const Real*>(job.src.data) + first * width : terms;
      reduce_into_table<F>(values, slots, first, rows, width, cells, count);
    }
  }

  static void finish_tables(const Job& shared_job, int64_t pitch, const PartTable* tables,
                            int64_t parts, int64_t first_group, int64_t end_group) {
    const Job job = shared_job;  // A copy cannot be what the stores overwrite.
    const bool folds = job.finish != Finish::kMeanFactor;
    for (int64_t group = first_group; group < end_group; ++group) {
      for_each_vector<Real>(job.width, [&](int64_t column, int lanes) INLINED {
        const int64_t cell = group * pitch + column;
        Reals total = broadcast<Real>(F::kIdentity);
        int64_t rows = 0;
        for (const PartTable* table = tables; table < tables + parts; ++table) {
          rows += table->counts[group];
          if (!folds) continue;
          total = F::combine(total, load<Reals>(static_cast<const Real*>(table->cells) + cell));
          if (F::kAdds && table->counts[group] >= kShortSum)
            total += load_as<Real, kLanes<Real>>(table->spills + cell);
        }
        F::finish(job, group * job.width + column, lanes, {total}, rows);
      });
    }
  }

  static void spread(const Job& job, Integers ids, int64_t begin, int64_t end) {
    const int64_t width = job.width;
    Stored* const out = static_cast<Stored*>(job.out);
    if constexpr (!F::kHasPivots) {
      constexpr int64_t kCachedBytes = 8 << 20, kSize = sizeof(Stored);
      if (width * kSize % 64 == 0 && (end - begin) * width * kSize > kCachedBytes) {
        return stream_rows(job, ids, begin, end, out);
      }
      rows_of_groups(job.gradient, width, ids, begin, end - begin, out + begin * width);
    } else {
      alignas(64) Real buffer[kTileElements];
      const int64_t tile_rows = width > kMaxTableWidth ? 1 : kTileElements / width;
      for (int64_t first = begin; first < end; first += tile_rows) {
        const int64_t rows = lesser(tile_rows, end - first);
        const Real* factors = tile_of_groups(job.gradient, width, ids, first, rows, buffer);
        const Stored* const values = static_cast<const Stored*>(job.src.data) + first * width;
        Stored* const results = out + first * width;
        for_each_term(job, ids, first, rows, [=](int64_t i, int lanes, Reals term) INLINED {
          Reals share = term * load_widened<NativeFormat<Real>>(factors + i, lanes);
          if constexpr (fold == kExponentials) {  // A row of -inf has none, even of NaN.
            const Reals x = load_widened<Format>(values + i, lanes);
            share = (x == static_cast<Real>(-__builtin_inf())) | (term == 0) ? Reals{} : share;
          }
          store_narrowed<Format>(results + i, share, lanes);
        });
      }
    }
  }

 private:
  // The weighted rows at the far ends of a tile's edges, which have been checked.
  static void gather_terms(const Job& job, int64_t first, int64_t rows, Real* __restrict terms) {
    alignas(64) Stored buffer[kTileElements + kOverrun];
    const int64_t width = job.width, depth = width / job.heads;
    const Real* const weights = static_cast<const Real*>(job.weights.data) + first * job.heads;
    rows_of_groups(job.src.data, width, job.far_of_rows, first, rows, buffer);
    for (int64_t i = 0; depth > 1 && i < rows * job.heads; ++i) {
      for (int64_t at = 0; at < depth; at += kLanes<Real>)
        store(terms + i * depth + at, broadcast(weights[i]));
    }
    for_each_vector<Real>(rows * width, [&](int64_t i, int lanes) INLINED {
      const Reals scale =
          load_widened<NativeFormat<Real>>((depth > 1 ? terms : weights) + i, lanes);
      store(terms + i, scale * load_widened<Format>(buffer + i, lanes));
    });
  }

  // Fetching the lines of a large result, only to overwrite them, would double the traffic.
  static void stream_rows(const Job& job, Integers ids, int64_t begin, int64_t end, Stored* out) {
    constexpr int64_t kRowsAhead = 8;
    const Stored* const table = static_cast<const Stored*>(job.gradient);
    for (int64_t row = begin, width = job.width; row < end; ++row) {
      const Stored* const from = table + integer_at(ids, row) * width;
      const Stored* const ahead =
          table + integer_at(ids, lesser(row + kRowsAhead, end - 1)) * width;
      for (int64_t i = 0; i < width; i += kLanes<Stored>) {
        __builtin_prefetch(ahead + i);
        stream(out + row * width + i, load<Vector<Stored>>(from + i));
      }
    }
    finish_streaming();
  }

  template <typename T>
  static const T* rows_of_groups(const void* table, int64_t width, Integers ids, int64_t first,
                                 int64_t rows, T* to) {
    return with_type(ids, [&](const auto* id) {
      return gather_rows({table, width, 1}, id + first, rows, width, to);
    });
  }

  // A single row, which may be wider than the buffer, is read where it lies.
  template <typename T>
  static const T* tile_of_groups(const void* table, int64_t width, Integers ids, int64_t first,
                                 int64_t rows, T* buffer) {
    if (rows == 1) return static_cast<const T*>(table) + integer_at(ids, first) * width;
    return rows_of_groups(table, width, ids, first, rows, buffer);
  }

  // Calls take(offset, lanes, terms) for each vector of a tile.
  template <typename Take>
  static SIMD_INLINE void for_each_term(const Job& job, Integers ids, int64_t first, int64_t rows,
                                        Take take) {
    alignas(64) Stored buffer[kTileElements];
    const Stored* const values = static_cast<const Stored*>(job.src.data) + first * job.width;
    const Stored* const pivots =
        F::kHasPivots && job.pivots.data
            ? tile_of_groups(job.pivots.data, job.width, ids, first, rows, buffer)
            : nullptr;
    for_each_vector<Real>(rows * job.width, [=](int64_t i, int lanes) INLINED {
      const Reals pivot = pivots ? load_widened<Format>(pivots + i, lanes) : Reals{};
      take(i, lanes, F::term(load_widened<Format>(values + i, lanes), pivot));
    });
  }

  __attribute__((noinline)) static void spill(const PartTable& table, int64_t pitch,
                                              int64_t group) {
    Real* const cells = static_cast<Real*>(table.cells) + group * pitch;
    double* const spills = table.spills + group * pitch;
    if (table.counts[group] == kShortSum) __builtin_memset(spills, 0, pitch * sizeof *spills);
    for (int64_t i = 0; i < pitch; ++i) spills[i] += cells[i];
    __builtin_memset(cells, 0, pitch * sizeof *cells);
  }
};

}  // namespace ascend_ragged::cpu::fold::SIMD_LEVEL
