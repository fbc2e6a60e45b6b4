// What each level offers edge_dot. All tensors are dense, and all ids are in range.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::edges {

struct EdgeJob {
  Elements first;   // query [N, H, D]
  Elements second;  // key [M, H, D]
  Integers src;
  Integers dst;
  void* out;
  int64_t heads;
  int64_t depth;
};

struct Kernels {
  // Writes edges [begin, end).
  void (*dot[kFloatTypeCount])(const EdgeJob& job, int64_t begin, int64_t end);
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::edges
