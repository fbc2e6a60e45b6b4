// The walk over groups of adjacent rows, which shares them among the threads.
//
// A group so large that it would hold up its thread, a hub, waits until the others are done and is
// then taken in pieces by as many threads as are free. Neither what counts as a hub nor its pieces
// depend on the number of threads.
#pragma once

#include <c10/util/FunctionRef.h>
#include <c10/util/SmallVector.h>

#include "csrc/cpu/runtime/simd/views.h"

namespace ascend_ragged::cpu {

// `count` consecutive groups, from number `first` on. Group i has rows bounds[i] to bounds[i + 1].
struct Groups {
  static constexpr int64_t kMost = 2048;  // At a time, so that their bounds fit on the stack.

  int64_t first;
  const int64_t* bounds;
  int64_t count;
};

struct GroupWork {
  int64_t row_elements;
  c10::function_ref<void(const Groups&)> on_one_thread;
  c10::function_ref<void(const Groups& hub)> on_free_threads;
};

// The boundaries must have been checked.
void walk_groups(Integers ptr, int64_t groups, const GroupWork& work);

// Finds the runs of equal ids as it goes, and does not number them. Stops and returns false if the
// ids fall.
bool walk_sorted_ids(Integers ids, int64_t rows, const GroupWork& work);

// The bounds of the pieces in which threads share a hub. They depend on its size alone.
c10::SmallVector<int64_t, 65> pieces_of(const Groups& hub, int64_t row_elements);

}  // namespace ascend_ragged::cpu
