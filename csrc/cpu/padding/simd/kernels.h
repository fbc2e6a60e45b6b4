// What each level offers for moving rows.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::padding {

struct Kernels {
  // Row i of `to` becomes row sources[i] of `from`, or zeros where that is negative.
  void (*pick_rows)(const char* from, int64_t stride_bytes, const int64_t* sources, int64_t rows,
                    int64_t row_bytes, char* to);
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::padding
