// Checks of ids and boundaries, on all threads.
#pragma once

#include "csrc/cpu/grouping/simd/kernels.h"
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

}  // namespace ascend_ragged::cpu
