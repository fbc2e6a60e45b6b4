#include "csrc/cpu/sampling/simd/kernels.h"

#include "csrc/cpu/sampling/simd/row.h"
#include "csrc/cpu/sampling/simd/running_sums.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {

constexpr Kernels kKernels = {
    FOR_EACH_FORMAT(count_sums),
    FOR_EACH_FORMAT(filter_row),
    FOR_EACH_FORMAT(sample_row),
};

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
