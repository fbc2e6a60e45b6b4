// Groups of adjacent rows. A group's arithmetic depends on its size alone, so the number of threads
// never changes a bit.
#include "csrc/cpu/group_softmax/table_run.h"
#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu::group_softmax {

void SoftmaxJob::operator()(const Groups& groups) const {
  // Without a branch: an empty group's boundary is overwritten by the next.
  int64_t bounds[Groups::kMost + 1], count = 0;
  bounds[0] = groups.bounds[0];
  for (int64_t i = 1; i <= groups.count; ++i) {
    bounds[count + 1] = groups.bounds[i];
    count += groups.bounds[i] != groups.bounds[i - 1];
  }
  for (int64_t column = 0; column < whole.width; column += kMaxPanelWidth) {
    const Panel columns = panel(column, kMaxPanelWidth);
    const int64_t most_rows =
        std::min(kernels.most_rows_in_short_group(columns.width), (1 << 18) / columns.width);
    for (int64_t group = 0; group < count; ++group) {
      const int64_t first = group;
      while (group < count && bounds[group + 1] - bounds[group] <= most_rows) ++group;
      if (group > first) kernels.short_groups(columns, bounds + first, group - first);
      if (group == count) break;
      // A long group goes through a table of one slot, on as many threads as are free.
      const int64_t begin = bounds[group], end = bounds[group + 1];
      const int64_t parts = (end - begin) * columns.width / (2 * kGrainElements);
      const Slots one_slot{{nullptr, false}, 0, 1, pitch_of(columns.width)};
      run_through_table(*this, {columns, one_slot, begin, end, nullptr},
                        std::clamp<int64_t>(parts, 1, kMostParts));
    }
  }
}

}  // namespace ascend_ragged::cpu::group_softmax
