// What each level offers for reading ids and boundaries.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu {

struct IntegerSummary {
  int64_t least;
  int64_t greatest;
  bool sorted;
};

// Where each row's group lies in a table: at (id - first_id) * pitch. With no ids, at 0.
struct Slots {
  Integers ids;
  int64_t first_id;
  int64_t groups;
  int64_t pitch;
};

// The cells in a slot for `width` columns.
static inline int64_t pitch_of(int64_t width) {
  return width <= 2 ? width : width <= 4 ? 4 : (width + 7) / 8 * 8;
}

struct IdKernels {
  // Of a range that is not empty.
  IntegerSummary (*summarise)(Integers integers, int64_t begin, int64_t end);
  // Lists each i in [begin, end) with ids[i] != ids[i - 1], and returns how many there are,
  // or -1 if the ids fall. `changes` needs room for one more.
  int64_t (*find_changes)(Integers ids, int64_t begin, int64_t end, int64_t* changes);
};

DECLARE_KERNEL_TABLE(IdKernels, kIdKernels, id_kernels)

}  // namespace ascend_ragged::cpu
