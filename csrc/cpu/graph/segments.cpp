// Groups of adjacent rows. Tasks take even shares of the rows, moved to the nearest boundaries.
// A group's arithmetic depends on its size alone, so the thread count never changes a bit.
#include <atomic>
#include <mutex>
#include <vector>

#include "csrc/cpu/graph/table_run.h"
#include "csrc/cpu/tensors.h"
#include "csrc/cpu/threads.h"

namespace ascend_ragged::cpu {
namespace {

// Boundaries are handled this many at a time, on the stack.
constexpr int64_t kWindow = 2048;
// A group above this size is left until all the threads can share it.
constexpr int64_t kGiantElements = 1 << 18;
// Large jobs have several tasks a thread, since groups of different sizes run at different speeds.
constexpr int64_t kTaskElements = 1 << 21;

// The first i in [begin, end) at which `holds` stops being true, or end.
template <typename Predicate>
int64_t partition_point(int64_t begin, int64_t end, Predicate holds) {
  while (begin < end) {
    const int64_t middle = begin + (end - begin) / 2;
    holds(middle) ? begin = middle + 1 : end = middle;
  }
  return begin;
}

// Copies the boundaries of `count` groups without their repeats, and returns the groups left.
template <typename Bound>
int64_t drop_empty_groups(const Bound* from, int64_t count, int64_t* to) {
  int64_t kept = 0;
  to[0] = from[0];
  for (int64_t i = 1; i <= count; ++i) {
    to[kept + 1] = from[i];
    kept += from[i] != from[i - 1];
  }
  return kept;
}

// Samples ever closer to the end, where self-loops are often appended to sorted edges.
bool look_sorted(Integers ids, int64_t rows) {
  const int64_t last = rows - 1;
  for (int64_t distance = last; distance > 0; distance /= 2) {
    if (integer_at(ids, last - distance) > integer_at(ids, last - distance / 2)) return false;
  }
  return true;
}

// Where the run of equal ids through `row` ends. Only for a giant does this rely on their order.
int64_t end_of_run(Integers ids, int64_t row, int64_t rows) {
  const int64_t id = integer_at(ids, row);
  const auto same = [&](int64_t i) { return integer_at(ids, i) == id; };
  const int64_t giant_end = std::min(rows, row + kGiantElements + 1);
  while (row < giant_end && same(row)) ++row;
  return row < giant_end ? row : partition_point(row, rows, same);
}

void run_long_group(const SoftmaxJob& job, const Panel& panel, int64_t begin, int64_t end) {
  const int64_t parts =
      std::clamp<int64_t>((end - begin) * panel.width / (2 * kGrainElements), 1, kMaxParts);
  const Slots one_slot{{nullptr, false}, 0, 1, pitch_of(panel.width)};
  run_through_table(job, {panel, one_slot, begin, end, nullptr}, parts);
}

class SegmentRunner {
 public:
  explicit SegmentRunner(const SoftmaxJob& job) : job_(job) {}

  // Calls task(begin, end) on shares of the rows. It passes to run_groups the groups starting
  // there.
  template <typename Task>
  void run_tasks(Task task) {
    const int64_t elements = job_.whole.rows * job_.whole.width;
    const int64_t threads = std::clamp<int64_t>(elements / kGrainElements, 1, available_threads());
    const int64_t tasks =
        std::min(job_.whole.rows, threads * (1 + elements / threads / kTaskElements));
    parallel_tasks(tasks, [&](int64_t i) {
      task(share_start(job_.whole.rows, tasks, i), share_start(job_.whole.rows, tasks, i + 1));
    });
  }

  void run_giants() const {
    for (const Giant& giant : giants_) run_long_group(job_, giant.panel, giant.begin, giant.end);
  }

  void run_groups(const int64_t* bounds, int64_t count) {
    for (int64_t column = 0; column < job_.whole.width; column += kMaxPanelWidth) {
      const Panel panel = job_.panel(column, kMaxPanelWidth);
      const int64_t most_rows = std::min(job_.kernels.most_rows_in_short_group(panel.width),
                                         kGiantElements / panel.width);
      for (int64_t group = 0; group < count; ++group) {
        const int64_t first = group;
        while (group < count && bounds[group + 1] - bounds[group] <= most_rows) ++group;
        if (group > first) job_.kernels.short_groups(panel, bounds + first, group - first);
        if (group < count) run_or_defer(panel, bounds[group], bounds[group + 1]);
      }
    }
  }

 private:
  struct Giant {
    Panel panel;
    int64_t begin;
    int64_t end;
  };

  void run_or_defer(const Panel& panel, int64_t begin, int64_t end) {
    const int64_t rows = end - begin;
    const bool is_giant = rows * panel.width > kGiantElements || rows > job_.whole.rows / 2;
    if (!is_giant) return run_long_group(job_, panel, begin, end);
    const std::lock_guard<std::mutex> lock(mutex_);
    giants_.push_back({panel, begin, end});
  }

  const SoftmaxJob& job_;
  std::mutex mutex_;
  std::vector<Giant> giants_;
};

}  // namespace

void run_segments(const SoftmaxJob& job, Integers ptr, int64_t groups) {
  const auto first_group_from = [&](int64_t row) {
    return partition_point(0, groups, [&](int64_t i) { return integer_at(ptr, i) < row; });
  };
  SegmentRunner runner(job);
  runner.run_tasks([&](int64_t begin, int64_t end) {
    const int64_t last = first_group_from(end);
    for (int64_t group = first_group_from(begin); group < last; group += kWindow) {
      const int64_t count = std::min(kWindow, last - group);
      int64_t bounds[kWindow + 1];
      runner.run_groups(
          bounds,
          ptr.is_64_bit
              ? drop_empty_groups(static_cast<const int64_t*>(ptr.data) + group, count, bounds)
              : drop_empty_groups(static_cast<const int32_t*>(ptr.data) + group, count, bounds));
    }
  });
  runner.run_giants();
}

bool try_sorted_ids(const SoftmaxJob& job, Integers ids) {
  const int64_t rows = job.whole.rows;
  if (!look_sorted(ids, rows)) return false;
  std::atomic<bool> sorted{true};
  SegmentRunner runner(job);
  runner.run_tasks([&](int64_t begin, int64_t end) {
    // Between windows, `bounds` holds the start of the group that is still open, if it is ours.
    int64_t bounds[kWindow + 2];
    bounds[0] = 0;
    int64_t known = begin == 0;
    for (int64_t row = std::max<int64_t>(begin, 1); row < end; row += kWindow) {
      const int64_t stop = std::min(row + kWindow, end);
      const int64_t found = graph_kernels().find_changes(ids, row, stop, bounds + known);
      if (found < 0) sorted = false;
      if (!sorted) return;
      if ((known += found) < 2) continue;
      runner.run_groups(bounds, known - 1);
      bounds[0] = bounds[known - 1];
      known = 1;
    }
    if (known == 0) return;
    bounds[1] = end_of_run(ids, end - 1, rows);
    runner.run_groups(bounds, 1);
  });
  if (sorted) runner.run_giants();
  return sorted;
}

}  // namespace ascend_ragged::cpu
