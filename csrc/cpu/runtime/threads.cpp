#include "csrc/cpu/runtime/threads.h"

#include <ATen/Parallel.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>

// Of OpenMP 5. The runtime that torch 2.7 brings is older.
extern "C" __attribute__((weak)) int omp_pause_resource_all(omp_pause_resource_t) noexcept;

namespace ascend_ragged::cpu {
namespace {

// OpenMP's workers do not survive fork, and a child that calls on them waits for ever. So they are
// dismissed first, and each process starts new ones when it needs them.
thread_local bool workers_dismissed = false;
bool workers_lost = false;

void dismiss_workers() {
  workers_dismissed = omp_pause_resource_all && omp_pause_resource_all(omp_pause_soft) == 0;
}

[[maybe_unused]] const int fork_watch =
    pthread_atfork(dismiss_workers, nullptr, [] { workers_lost |= !workers_dismissed; });

}  // namespace

int64_t available_threads() {
  return workers_lost || at::in_parallel_region() ? 1 : at::get_num_threads();
}

void parallel_ranges(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> body) {
  if (count <= grain || available_threads() == 1) return body(0, count);
  at::parallel_for(0, count, grain, body);
}

void parallel_tasks(int64_t count, c10::function_ref<void(int64_t)> body) {
  if (count == 0) return;
  const int64_t workers = count > 1 ? std::min(count, available_threads()) : 1;
  // A worker's first task is its own number, so equal calls find their data in the same caches.
  std::atomic<int64_t> next{workers};
  parallel_ranges(workers, 1, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) body(task);
    // It stops at about twice its share, in case the others are only late to start.
    for (int64_t left = 2 * (count - 1) / workers * (end - begin), task;
         left > 0 && (task = next++) < count; --left) {
      body(task);
    }
  });
}

}  // namespace ascend_ragged::cpu
