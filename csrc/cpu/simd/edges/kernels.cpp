#include "csrc/cpu/simd/edges/kernels.h"

#include "csrc/cpu/simd/edges/aggregate.h"
#include "csrc/cpu/simd/edges/dot.h"
#include "csrc/cpu/simd/edges/scatter.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

constexpr EdgeKernels kEdgeKernels = {
    {aggregate<Float32>, aggregate<Float16>, aggregate<BFloat16>, aggregate<Float64>},
    {scatter<Float32>, scatter<Float16>, scatter<BFloat16>, scatter<Float64>},
    {kMostScattered<Float32>, kMostScattered<Float16>, kMostScattered<BFloat16>,
     kMostScattered<Float64>},
    {dot<Float32>, dot<Float16>, dot<BFloat16>, dot<Float64>},
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
