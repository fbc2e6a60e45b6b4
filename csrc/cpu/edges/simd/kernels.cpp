#include "csrc/cpu/edges/simd/kernels.h"

#include "csrc/cpu/edges/simd/dot.h"

namespace ascend_ragged::cpu::edges::SIMD_LEVEL {

constexpr Kernels kKernels = {FOR_EACH_FORMAT(dot)};

}  // namespace ascend_ragged::cpu::edges::SIMD_LEVEL
