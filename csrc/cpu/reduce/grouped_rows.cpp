#include "csrc/cpu/reduce/grouped_rows.h"

#include <ATen/ceil_div.h>

#include "csrc/cpu/grouping/routes.h"
#include "csrc/cpu/grouping/walk.h"

namespace ascend_ragged::cpu::reduce {

GroupedRows::GroupedRows(const Tensor& index, int64_t groups, at::ScalarType type)
    : given_(index, groups - 1),
      by_ptr_(false),
      rows_(index.numel()),
      groups_(groups),
      type_(type) {}

GroupedRows::GroupedRows(int64_t rows, const Tensor& ptr, at::ScalarType type)
    : given_(checked_boundaries(ptr)),
      by_ptr_(true),
      rows_(rows),
      groups_(ptr.numel() - 1),
      type_(type) {
  REQUIRE(given_.greatest == rows);
}

void GroupedRows::fold(Fold fold, const Job& job) {
  const FoldKernels& chosen = kernels().of[fold][float_type(type_)];
  if (by_ptr_) return fold_adjacent(chosen, job, given_.ids, nullptr);
  if (given_.sorted) {
    return fold_adjacent(chosen, job, {boundaries_of(given_.ids, rows_, groups_).data(), true},
                         nullptr);
  }
  if (job.finish == Finish::kMeanFactor)
    return fold_in_tables(chosen, job, parts_for(rows_, 1, groups_));
  const int64_t width = job.width, parts = parts_for(rows_, width, groups_);
  if (width <= kMaxTableWidth && !sorting_pays(rows_, parts) &&
      !rows_are_worth_gathering(rows_, width * c10::elementSize(type_), groups_)) {
    return fold_in_tables(chosen, job, parts);
  }
  if (!sorted_) sorted_.emplace(given_.ids, rows_, 0, groups_);
  fold_adjacent(chosen, job, {sorted_->boundaries(), true}, sorted_->order());
}

void GroupedRows::spread(Fold fold, const Job& job, void* to) const {
  const Scratch<int64_t> of_ptr = by_ptr_ ? ids_of(given_.ids, groups_) : Scratch<int64_t>(0);
  const Integers ids = by_ptr_ ? Integers{of_ptr.data(), true} : given_.ids;
  parallel_ranges(rows_, kGrainElements / job.width + 1, [&](int64_t begin, int64_t end) {
    kernels().of[fold][float_type(type_)].spread(job, ids, begin, end, to);
  });
}

void GroupedRows::fold_adjacent(const FoldKernels& kernels, const Job& job, Integers ptr,
                                const int64_t* order) const {
  const auto fold_groups = [&](const Groups& some) {
    kernels.fold_groups(job, order, some.first, some.bounds, some.count);
  };
  const auto fold_hub = [&](const Groups& hub) {
    const auto bounds = pieces_of(hub, job.width);
    const int64_t pieces = bounds.size() - 1;
    const Scratch<double> totals(pieces * piece_pitch(job.width));
    parallel_tasks(pieces, [&](int64_t i) {
      kernels.fold_piece(job, order, hub.first, bounds[i], bounds[i + 1],
                         totals.data() + i * piece_pitch(job.width));
    });
    kernels.finish_hub(job, hub.first, hub.bounds[1] - hub.bounds[0], totals.data(), pieces);
  };
  walk_groups(ptr, groups_, {job.width, fold_groups, fold_hub});
}

void GroupedRows::fold_in_tables(const FoldKernels& kernels, const Job& job, int64_t parts) const {
  const Slots slots{given_.ids, 0, groups_,
                    job.finish == Finish::kMeanFactor ? 0 : pitch_of(job.width)};
  const auto padded = [](int64_t count) { return at::round_up<int64_t>(count, 16) + 16; };
  const int64_t cells = padded(groups_ * slots.pitch), cell_size = type_ == at::kDouble ? 8 : 4;
  const Scratch<char> all_cells(parts * cells * cell_size);
  const Scratch<int64_t> counts(parts * padded(groups_));
  const Scratch<double> spills(parts * cells);
  PartTable tables[kMostParts];
  parallel_tasks(parts, [&](int64_t part) {
    tables[part] = {all_cells.data() + part * cells * cell_size,
                    counts.data() + part * padded(groups_), spills.data() + part * cells};
    kernels.fill_table(job, slots, share_start(rows_, parts, part),
                       share_start(rows_, parts, part + 1), tables[part]);
  });
  parallel_ranges(groups_, kGrainElements / (parts * (job.width + 8)) + 1,
                  [&](int64_t begin, int64_t end) {
                    kernels.finish_tables(job, slots.pitch, tables, parts, begin, end);
                  });
}

}  // namespace ascend_ragged::cpu::reduce
