#include "csrc/cpu/reduce/simd/kernels.h"

#include "csrc/cpu/reduce/simd/adjacent.h"
#include "csrc/cpu/reduce/simd/any_order.h"

namespace ascend_ragged::cpu::reduce::SIMD_LEVEL {

template <typename Format, Fold fold>
constexpr FoldKernels kOf = {
    Adjacent<Format, fold>::fold_groups,   Adjacent<Format, fold>::fold_piece,
    Adjacent<Format, fold>::finish_hub,    AnyOrder<Format, fold>::fill_table,
    AnyOrder<Format, fold>::finish_tables, AnyOrder<Format, fold>::spread,
};

#define OF_EACH_FORMAT(fold) \
  {kOf<Float32, fold>, kOf<Float16, fold>, kOf<BFloat16, fold>, kOf<Float64, fold>}
constexpr Kernels kKernels = {{OF_EACH_FORMAT(kSum), OF_EACH_FORMAT(kMax), OF_EACH_FORMAT(kMin),
                               OF_EACH_FORMAT(kTies), OF_EACH_FORMAT(kExponentials)}};

}  // namespace ascend_ragged::cpu::reduce::SIMD_LEVEL
