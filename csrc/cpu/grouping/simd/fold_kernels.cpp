#include "csrc/cpu/grouping/simd/fold_kernels.h"

#include "csrc/cpu/grouping/simd/any_order.h"
#include "csrc/cpu/grouping/simd/gather_fold.h"

namespace ascend_ragged::cpu::fold::SIMD_LEVEL {

template <typename Format, Fold fold>
constexpr FoldKernels kOf = {
    fold_groups<Format, fold>,          finish_hub<Format, fold>,
    AnyOrder<Format, fold>::fill_table, AnyOrder<Format, fold>::finish_tables,
    AnyOrder<Format, fold>::spread,
};

template <typename Format>  // It is always given a Grouping.
constexpr FoldKernels kOf<Format, kTiedShares> = {fold_groups<Format, kTiedShares>,
                                                  finish_hub<Format, kTiedShares>};

#define OF_EACH_FORMAT(fold) \
  {kOf<Float32, fold>, kOf<Float16, fold>, kOf<BFloat16, fold>, kOf<Float64, fold>}
constexpr Kernels kKernels = {{OF_EACH_FORMAT(kSum), OF_EACH_FORMAT(kMax), OF_EACH_FORMAT(kMin),
                               OF_EACH_FORMAT(kTies), OF_EACH_FORMAT(kExponentials),
                               OF_EACH_FORMAT(kTiedShares)}};

}  // namespace ascend_ragged::cpu::fold::SIMD_LEVEL
