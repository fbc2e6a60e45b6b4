// Chooses the route for ids in any order.
#include "csrc/cpu/group_softmax/table_run.h"
#include "csrc/cpu/grouping/order.h"
#include "csrc/cpu/grouping/renumber.h"

namespace ascend_ragged::cpu::group_softmax {
namespace {

// The ids lie in [first_id, first_id + groups).
struct IdRange {
  Integers ids;
  int64_t first_id;
  int64_t groups;

  TablePass pass_over(const Panel& panel) const {
    return {panel, {ids, first_id, groups, pitch_of(panel.width)}, 0, panel.rows, nullptr};
  }

  bool table_fits(const SoftmaxJob& job, int64_t width, int64_t parts) const {
    return table_bytes(job, pass_over(job.panel(0, width)), parts) <= job.scratch_budget;
  }
};

void run_in_group_order(SoftmaxJob job, const IdRange& range) {
  const GroupOrder sorted(range.ids, job.whole.rows, range.first_id, range.groups);
  job.whole.order = sorted.order();
  walk_groups({sorted.boundaries(), true}, range.groups, job.work());
}

void run_dense_ids(const SoftmaxJob& job, const IdRange& range) {
  const int64_t rows = job.whole.rows;
  int64_t width = std::min(job.whole.width, kMaxPanelWidth);
  while (width > 1 && !range.table_fits(job, width, 1)) width = pitch_of(width) / 2;
  int64_t parts = parts_for(rows, width, range.groups);
  while (parts > 1 && !range.table_fits(job, width, parts)) --parts;

  const bool order_fits = 16 * rows + 8 * range.groups <= job.scratch_budget;
  if (rows_are_worth_gathering(rows, job.whole.width * job.element_size, range.groups) ||
      (order_fits && sorting_pays(rows, parts))) {
    return run_in_group_order(job, range);
  }
  for (int64_t column = 0; column < job.whole.width; column += width) {
    run_through_table(job, range.pass_over(job.panel(column, width)), parts);
  }
}

}  // namespace

void run_unsorted_ids(SoftmaxJob job, Integers ids, const IntegerSummary& summary) {
  const int64_t rows = job.whole.rows, spread = summary.greatest - summary.least;
  // Clearing a few unused slots for each row is cheaper than hashing it.
  if (spread < 4 * rows) {
    const IdRange range{ids, summary.least, spread + 1};
    if (spread < rows || range.table_fits(job, kMaxPanelWidth, 1)) return run_dense_ids(job, range);
  }
  const DenseIds dense = renumber(ids, rows);
  job.scratch_budget -= rows * (dense.ids.is_64_bit ? 8 : 4);
  run_dense_ids(job, {dense.ids, 0, dense.groups});
}

}  // namespace ascend_ragged::cpu::group_softmax
