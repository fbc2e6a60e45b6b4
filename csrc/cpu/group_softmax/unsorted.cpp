// Chooses the route for ids in any order.
#include <ATen/Context.h>

#include "csrc/cpu/group_softmax/table_run.h"
#include "csrc/cpu/grouping/order.h"
#include "csrc/cpu/grouping/renumber.h"
#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu::group_softmax {
namespace {

constexpr int64_t kGatheredRowBytes = 128;
constexpr int64_t kDeterministicParts = 8;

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
  // Rows of several cache lines are read as fast in any order, and then need no table.
  if (job.whole.width * job.element_size >= kGatheredRowBytes && rows < 64 * range.groups) {
    return run_in_group_order(job, range);
  }

  int64_t width = std::min(job.whole.width, kMaxPanelWidth);
  while (width > 1 && !range.table_fits(job, width, 1)) width = pitch_of(width) / 2;

  const bool fixed_parts = at::globalContext().deterministicAlgorithms();
  // A part must add more rows than it has slots to clear and merge.
  int64_t parts = std::min({fixed_parts ? kDeterministicParts : available_threads(), kMaxParts,
                            rows * width / kGrainElements, rows / range.groups});
  while (parts > 1 && !range.table_fits(job, width, parts)) --parts;

  for (int64_t column = 0; column < job.whole.width; column += width) {
    run_through_table(job, range.pass_over(job.panel(column, width)), std::max<int64_t>(parts, 1));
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
