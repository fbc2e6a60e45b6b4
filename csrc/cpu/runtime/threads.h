// Work on torch's threads.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace ascend_ragged::cpu {

// Less work than this is not worth another thread.
constexpr int64_t kGrainElements = 16384;

// The threads that a call made here would get: one inside another parallel call.
int64_t available_threads();

// Calls body(begin, end) on even shares of [0, count), at most one a thread and none much smaller
// than `grain`.
void parallel_ranges(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> body);

// Calls body(task) for each task in [0, count). Threads take the next task as they become free.
void parallel_tasks(int64_t count, c10::function_ref<void(int64_t)> body);

// Where share `part` starts when `count` items are split evenly into `parts`.
inline int64_t share_start(int64_t count, int64_t parts, int64_t part) {
  return count / parts * part + count % parts * part / parts;
}

// The first i in [begin, end) at which `holds` stops being true, or end.
template <typename Predicate>
int64_t partition_point(int64_t begin, int64_t end, Predicate holds) {
  while (begin < end) {
    const int64_t middle = begin + (end - begin) / 2;
    holds(middle) ? begin = middle + 1 : end = middle;
  }
  return begin;
}

}  // namespace ascend_ragged::cpu
