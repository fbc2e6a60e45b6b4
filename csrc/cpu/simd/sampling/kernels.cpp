#include "csrc/cpu/simd/sampling/kernels.h"

#include "csrc/cpu/simd/sampling/row.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

constexpr SamplingKernels kSamplingKernels = {
    {filter_row<Float32>, filter_row<Float16>, filter_row<BFloat16>, filter_row<Float64>},
    {sample_row<Float32>, sample_row<Float16>, sample_row<BFloat16>, sample_row<Float64>},
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
