#include "csrc/cpu/grouping/grouped_rows.h"

#include <ATen/ceil_div.h>
#include <ATen/ops/arange.h>

#include "csrc/cpu/grouping/routes.h"
#include "csrc/cpu/grouping/walk.h"

namespace ascend_ragged::cpu::fold {

namespace {

// A job, and the dense copies that it reads.
struct DenseJob : Job {
  explicit DenseJob(const Operands& x) : Job{} {
    const auto dense = [&](const Tensor& tensor) -> Elements {
      if (!tensor.defined()) return {};
      return {kept.emplace_back(contiguous(tensor)).const_data_ptr(), tensor.numel()};
    };
    type = float_type(x.src);
    width = x.out.numel() / x.out.size(0);
    src = dense(x.src);
    pivots = dense(x.pivots);
    gradient = dense(x.gradient).data;
    out = x.out.mutable_data_ptr();
    if (!x.weight.defined()) return;
    weights = dense(x.weight.to(arithmetic_type(x.src)));
    if ((heads = x.weight.dim() == 2 ? x.weight.size(1) : 1) == 1) return;
    const Tensor columns = at::arange(width + 16, type == kFloat64 ? at::kLong : at::kInt);
    head_of_column = dense(columns.clamp_max_(width - 1).floor_divide_(width / heads)).data;
  }

  c10::SmallVector<Tensor, 5> kept;
};

}  // namespace

GroupedRows::GroupedRows(const Tensor& index, int64_t groups, Integers far)
    : given_(index, groups - 1), by_ptr_(false), rows_(index.numel()), groups_(groups), far_(far) {}

GroupedRows::GroupedRows(int64_t rows, const Tensor& ptr)
    : given_(checked_boundaries(ptr)), by_ptr_(true), rows_(rows), groups_(ptr.numel() - 1) {
  REQUIRE(given_.greatest == rows);
}

GroupedRows::GroupedRows(const Grouping& grouping, bool at_far_ends)
    : GroupedRows(grouping.slots.size(1), grouping.ptr) {
  slots_ = contiguous(grouping.slots);
  const int32_t* const first = slots_.const_data_ptr<int32_t>();
  walk_.numbers = first + 2 * rows_;
  walk_.far = at_far_ends ? first + rows_ : walk_.numbers;
  walk_.spare_loops = rows_ - grouping.edges;
  walk_.self_loops = grouping.self_loops;
}

Tensor GroupedRows::fold(Fold fold, Finish finish, const Operands& x) {
  DenseJob job(x);
  job.finish = finish;
  job.flags = &flags_;
  job.walk = walk_;
  job.walk.slots = rows_;
  job.walk.rows = x.src.size(0);
  job.walk.weight_rows = x.weight.defined() ? x.weight.size(0) : 0;
  job.far_of_rows = far_;
  if (x.src.numel() == 0 || (x.weight.defined() && x.weight.numel() == 0)) return x.out.zero_();
  const FoldKernels& chosen = kernels().of[fold][job.type];
  const bool counts = finish == Finish::kMeanFactor;
  const int64_t width = job.width, parts = parts_for(rows_, counts ? 1 : width, groups_);
  const bool is_wide = far_.data
                           ? width > 8
                           : rows_are_worth_gathering(rows_, width * x.src.element_size(), groups_);
  const bool fits_slots = std::max(rows_, x.src.size(0)) <= INT32_MAX;
  // A table costs time for every group, so it needs rows to fill it.
  const bool sorts = width > kMaxTableWidth ||
                     (fits_slots && (is_wide || groups_ > 2 * rows_ || sorting_pays(rows_, parts)));
  if (by_ptr_) {
    fold_in_order(chosen, job, given_.ids);
  } else if (given_.sorted && !far_.data) {
    fold_in_order(chosen, job, {boundaries_of(given_.ids, rows_, groups_).data(), true});
  } else if (counts || !sorts) {
    fold_in_tables(chosen, job, parts);
  } else {
    REQUIRE(fits_slots);
    const GroupOrder sorted(given_.ids, rows_, 0, groups_);
    const Scratch<int32_t> slots(2 * rows_);
    int32_t *const numbers = slots.data(), *const far = far_.data ? numbers + rows_ : numbers;
    parallel_ranges(rows_, kGrainElements, [&](int64_t begin, int64_t end) {
      std::copy(sorted.order() + begin, sorted.order() + end, numbers + begin);
      for (int64_t i = begin; far_.data && i < end; ++i) far[i] = integer_at(far_, numbers[i]);
    });
    job.walk.numbers = numbers;
    job.walk.far = far;
    fold_in_order(chosen, job, {sorted.boundaries(), true});
  }
  REQUIRE(!flags_.met_bad_id);
  return x.out;
}

Tensor GroupedRows::spread(Fold fold, const Operands& x) const {
  const DenseJob job(x);
  const Scratch<int64_t> of_ptr = by_ptr_ ? ids_of(given_.ids, groups_) : Scratch<int64_t>(0);
  const Integers ids = by_ptr_ ? Integers{of_ptr.data(), true} : given_.ids;
  parallel_ranges(rows_, kGrainElements / job.width + 1, [&](int64_t begin, int64_t end) {
    kernels().of[fold][job.type].spread(job, ids, begin, end);
  });
  return x.out;
}

void GroupedRows::fold_in_order(const FoldKernels& kernels, const Job& job, Integers ptr) const {
  const auto fold_groups = [&](const Groups& some) {
    kernels.fold_groups(job, some.first, some.bounds, some.count);
  };
  const auto fold_hub = [&](const Groups& hub) {
    const auto bounds = pieces_of(hub, job.width);
    const int64_t pieces = job.finish == Finish::kMeanFactor ? 0 : bounds.size() - 1;
    const int64_t piece_bytes = job.width * (job.type == kFloat64 ? 8 : 4);
    const Scratch<char> totals(pieces * piece_bytes);
    parallel_tasks(pieces, [&](int64_t i) {
      Job piece = job;
      piece.finish = Finish::kPiece;
      piece.out = totals.data() + i * piece_bytes;
      if (i < pieces - 1) piece.walk.spare_loops = 0;  // It is the last piece's last slot.
      kernels.fold_groups(piece, hub.first, &bounds[i], 1);
    });
    kernels.finish_hub(job, {hub.first, hub.bounds[0], hub.bounds[1]}, totals.data(), pieces);
  };
  walk_groups(ptr, groups_, {job.width, fold_groups, fold_hub});
}

void GroupedRows::fold_in_tables(const FoldKernels& kernels, const Job& job, int64_t parts) const {
  const Slots slots{given_.ids, 0, groups_,
                    job.finish == Finish::kMeanFactor ? 0 : pitch_of(job.width)};
  const auto padded = [](int64_t count) { return at::round_up<int64_t>(count, 16) + 16; };
  const int64_t cells = padded(groups_ * slots.pitch), cell_size = job.type == kFloat64 ? 8 : 4;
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

}  // namespace ascend_ragged::cpu::fold
