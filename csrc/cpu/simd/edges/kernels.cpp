#include "csrc/cpu/simd/edges/kernels.h"

#include "csrc/cpu/simd/edges/aggregate.h"
#include "csrc/cpu/simd/edges/dot.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

constexpr EdgeKernels kEdgeKernels = {
    {aggregate<Float32>, aggregate<Float16>, aggregate<BFloat16>, aggregate<Float64>},
    {dot<Float32>, dot<Float16>, dot<BFloat16>, dot<Float64>},
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
