#include "csrc/cpu/simd/packed/kernels.h"

#include "csrc/cpu/simd/packed/copies.h"
#include "csrc/cpu/simd/packed/copy_sums.h"
#include "csrc/cpu/simd/packed/gradient.h"
#include "csrc/cpu/simd/packed/softmax.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

constexpr PackedKernels kPackedKernels = {
    {ScoreSoftmax<Float32>::run, ScoreSoftmax<Float16>::run, ScoreSoftmax<BFloat16>::run,
     ScoreSoftmax<Float64>::run},
    {score_gradient<Float32>, score_gradient<Float16>, score_gradient<BFloat16>,
     score_gradient<Float64>},
    {sum_copies<Float32>, sum_copies<Float16>, sum_copies<BFloat16>, sum_copies<Float64>},
    repeat_runs,
    pick_rows,
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
