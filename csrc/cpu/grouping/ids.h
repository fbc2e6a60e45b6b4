// Checks ids and boundaries, and turns each into the other, on all threads.
#pragma once

#include "csrc/cpu/grouping/simd/kernels.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"

namespace ascend_ragged::cpu {

// A dense index with ids in [0, largest], or else an error.
struct CheckedIds : IntegerSummary {
  CheckedIds(const Tensor& index, int64_t largest);

  Tensor dense;
  Integers ids;
};

// Dense boundaries that start at 0 and never fall, or else an error. They end at `greatest`.
CheckedIds checked_boundaries(const Tensor& ptr);

// The boundaries of `groups` groups, from checked ids that never fall.
Scratch<int64_t> boundaries_of(Integers sorted_ids, int64_t rows, int64_t groups);

// Each row's group, from checked boundaries.
Scratch<int64_t> ids_of(Integers ptr, int64_t groups);

}  // namespace ascend_ragged::cpu
