#include "csrc/cpu/grouping/walk.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "csrc/cpu/grouping/simd/kernels.h"
#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu {
namespace {

class Walk {
 public:
  Walk(int64_t rows, const GroupWork& work)
      : work_(work), most_rows_(std::max(rows / 256, 2 * kGrainElements / work.row_elements + 1)) {}

  // Calls task(begin, end) on even shares of `steps`. A large job has several for each thread,
  // since groups of different sizes run at different speeds.
  void share(int64_t steps, c10::function_ref<void(int64_t, int64_t)> task) const {
    constexpr int64_t kTaskElements = 1 << 21;
    const int64_t elements = steps * work_.row_elements;
    const int64_t threads = std::clamp<int64_t>(elements / kGrainElements, 1, available_threads());
    const int64_t tasks = std::min(steps, threads * (1 + elements / threads / kTaskElements));
    parallel_tasks(tasks, [&](int64_t i) {
      task(share_start(steps, tasks, i), share_start(steps, tasks, i + 1));
    });
  }

  void visit(const Groups& groups) {
    const auto [first, bounds, count] = groups;
    if (bounds[count] - bounds[0] <= most_rows_) return work_.on_one_thread(groups);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t start = i;
      while (i < count && bounds[i + 1] - bounds[i] <= most_rows_) ++i;
      if (i > start) work_.on_one_thread({first + start, bounds + start, i - start});
      if (i == count) return;
      const std::lock_guard<std::mutex> lock(mutex_);
      hubs_.push_back({first + i, {bounds[i], bounds[i + 1]}});
    }
  }

  // Sharing a hub costs a meeting of all the threads, so where there are many, each gets one.
  void finish_hubs() {
    int64_t rows = 0;
    for (const Hub& hub : hubs_) rows += hub.rows();
    const auto large = std::partition(hubs_.begin(), hubs_.end(), [&](const Hub& hub) {
      return hub.rows() <= rows / (4 * available_threads());
    });
    const auto finish = [&](const Hub& hub) { work_.on_free_threads({hub.group, hub.bounds, 1}); };
    parallel_tasks(large - hubs_.begin(), [&](int64_t i) { finish(hubs_[i]); });
    std::for_each(large, hubs_.end(), finish);
  }

  // Where the run of equal ids through `row` ends. For a hub this trusts the ids' order, which the
  // tasks that own those rows check.
  int64_t end_of_run(Integers ids, int64_t row, int64_t rows) const {
    const int64_t id = integer_at(ids, row), hub_end = std::min(rows, row + most_rows_ + 1);
    const auto same = [&](int64_t i) { return integer_at(ids, i) == id; };
    while (row < hub_end && same(row)) ++row;
    return row < hub_end ? row : partition_point(row, rows, same);
  }

 private:
  struct Hub {
    int64_t group;
    int64_t bounds[2];

    int64_t rows() const { return bounds[1] - bounds[0]; }
  };

  const GroupWork& work_;
  const int64_t most_rows_;  // In a group that is not a hub.
  std::mutex mutex_;
  std::vector<Hub> hubs_;
};

// Samples ever closer to the end, where self-loops are often appended to sorted edges.
bool look_sorted(Integers ids, int64_t rows) {
  const int64_t last = rows - 1;
  for (int64_t distance = last; distance > 0; distance /= 2) {
    if (integer_at(ids, last - distance) > integer_at(ids, last - distance / 2)) return false;
  }
  return true;
}

}  // namespace

void walk_groups(Integers ptr, int64_t groups, const GroupWork& work) {
  const int64_t rows = integer_at(ptr, groups);
  // A group counts as one step and each of its rows as another, so empty groups are shared too.
  const auto first_group_from = [&](int64_t step) {
    return partition_point(0, groups, [&](int64_t i) { return integer_at(ptr, i) + i < step; });
  };
  Walk walk(rows, work);
  walk.share(rows + groups, [&](int64_t begin, int64_t end) {
    const int64_t last = first_group_from(end);
    for (int64_t first = first_group_from(begin); first < last; first += Groups::kMost) {
      const int64_t count = std::min(Groups::kMost, last - first);
      int64_t bounds[Groups::kMost + 1];
      with_type(ptr, [&](const auto* from) { std::copy_n(from + first, count + 1, bounds); });
      walk.visit({first, bounds, count});
    }
  });
  walk.finish_hubs();
}

bool walk_sorted_ids(Integers ids, int64_t rows, const GroupWork& work) {
  if (!look_sorted(ids, rows)) return false;
  std::atomic<bool> sorted{true};
  Walk walk(rows, work);
  walk.share(rows, [&](int64_t begin, int64_t end) {
    // Between windows, `bounds` holds the start of the group that is still open, if it is ours.
    int64_t bounds[Groups::kMost + 2];
    bounds[0] = 0;
    int64_t known = begin == 0;
    for (int64_t row = std::max<int64_t>(begin, 1); row < end; row += Groups::kMost) {
      const int64_t stop = std::min(row + Groups::kMost, end);
      const int64_t found = id_kernels().find_changes(ids, row, stop, bounds + known);
      if (found < 0) sorted = false;
      if (!sorted) return;
      if ((known += found) < 2) continue;
      walk.visit({0, bounds, known - 1});
      bounds[0] = bounds[known - 1];
      known = 1;
    }
    if (known == 0) return;
    bounds[1] = walk.end_of_run(ids, end - 1, rows);
    walk.visit({0, bounds, 1});
  });
  if (sorted) walk.finish_hubs();
  return sorted;
}

c10::SmallVector<int64_t, 65> pieces_of(const Groups& hub, int64_t row_elements) {
  const int64_t rows = hub.bounds[1] - hub.bounds[0];
  constexpr int64_t kShortestPiece = 64;  // Merging a piece costs as much as several rows.
  const int64_t pieces = std::clamp<int64_t>(
      std::min(rows * row_elements / kGrainElements, rows / kShortestPiece), 1, 64);
  c10::SmallVector<int64_t, 65> bounds;
  for (int64_t i = 0; i <= pieces; ++i)
    bounds.push_back(hub.bounds[0] + share_start(rows, pieces, i));
  return bounds;
}

}  // namespace ascend_ragged::cpu
