// Checks of ids and boundaries, on all threads.
#pragma once

#include "csrc/cpu/simd/graph/kernels.h"

namespace ascend_ragged::cpu {

// The range and order of `count` integers, at least one.
IntegerSummary summarise(Integers integers, int64_t count);

}  // namespace ascend_ragged::cpu
