#include "csrc/cpu/repeat/simd/copies.h"
#include "csrc/cpu/repeat/simd/copy_sums.h"

namespace ascend_ragged::cpu::repeat::SIMD_LEVEL {

constexpr Kernels kKernels = {FOR_EACH_FORMAT(sum_copies), repeat_runs};

}  // namespace ascend_ragged::cpu::repeat::SIMD_LEVEL
