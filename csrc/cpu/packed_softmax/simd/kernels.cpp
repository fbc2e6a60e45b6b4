#include "csrc/cpu/packed_softmax/simd/kernels.h"

#include "csrc/cpu/packed_softmax/simd/gradient.h"
#include "csrc/cpu/packed_softmax/simd/softmax.h"

namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL {

constexpr Kernels kKernels = {
    {ScoreSoftmax<Float32>::run, ScoreSoftmax<Float16>::run, ScoreSoftmax<BFloat16>::run,
     ScoreSoftmax<Float64>::run},
    FOR_EACH_FORMAT(score_gradient),
};

}  // namespace ascend_ragged::cpu::packed_softmax::SIMD_LEVEL
