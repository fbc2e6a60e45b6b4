#include "csrc/cpu/edges/simd/kernels.h"

#include "csrc/cpu/edges/simd/aggregate.h"
#include "csrc/cpu/edges/simd/dot.h"
#include "csrc/cpu/edges/simd/scatter.h"

namespace ascend_ragged::cpu::edges::SIMD_LEVEL {

constexpr Kernels kKernels = {
    FOR_EACH_FORMAT(aggregate),      FOR_EACH_FORMAT(scatter), FOR_EACH_FORMAT(merge),
    FOR_EACH_FORMAT(kMostScattered), FOR_EACH_FORMAT(dot),
};

}  // namespace ascend_ragged::cpu::edges::SIMD_LEVEL
