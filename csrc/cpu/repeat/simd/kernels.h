// What each level offers repeat and its gradient.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::repeat {

// [items, copies, size], to be summed into [items, size]. What lies between two axes is in the type
// of the arithmetic.
struct CopyAxis {
  const void* from;
  void* to;
  int64_t copies;
  int64_t size;
  bool is_first;
  bool is_last;
};

struct Kernels {
  // Writes the sums [begin, end). It may move both ends a little, but moves a shared end alike
  // for the two ranges that meet there.
  void (*sum_copies[kFloatTypeCount])(const CopyAxis& axis, int64_t begin, int64_t end);
  // Writes each of `runs` consecutive runs `copies` times over.
  void (*repeat_runs)(const char* from, char* to, int64_t runs, int64_t run_bytes, int64_t copies);
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::repeat
