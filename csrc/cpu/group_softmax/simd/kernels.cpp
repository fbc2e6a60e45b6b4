#include "csrc/cpu/group_softmax/simd/kernels.h"

#include "csrc/cpu/group_softmax/simd/narrow_groups.h"
#include "csrc/cpu/group_softmax/simd/table_passes.h"
#include "csrc/cpu/group_softmax/simd/wide_groups.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {
namespace {

template <typename Format>
int64_t most_rows_in_short_group(int64_t width) {
  return width > kLanes<typename Format::Real>
             ? kMostWideRows
             : NarrowGroups<Format, kSoftmax, false>::most_rows(width);
}

template <typename Format, Mode mode>
void short_groups(const Panel& panel, const int64_t* bounds, int64_t count) {
  constexpr int kFull = kLanes<typename Format::Real>;
  if (panel.width > kFull) return wide_groups<Format, mode>(panel, bounds, count);
  kFull % panel.width == 0 ? NarrowGroups<Format, mode, true>::run(panel, bounds, count)
                           : NarrowGroups<Format, mode, false>::run(panel, bounds, count);
}

template <typename Format, Mode mode>
constexpr SoftmaxKernels kOf = {
    most_rows_in_short_group<Format>,
    short_groups<Format, mode>,
    TablePasses<Format, mode>::add_terms,
    merge_tables<Sum, typename Format::Real>,
    TablePasses<Format, mode>::write_results,
    kIsGradient<mode> ? nullptr : TablePasses<Format, kSoftmax>::find_maxima,
    merge_tables<Max, typename Format::Real>,
    TablePasses<Format, kSoftmax>::choose_shifts,
};

}  // namespace

#define OF_EACH_FORMAT(mode) \
  {kOf<Float32, mode>, kOf<Float16, mode>, kOf<BFloat16, mode>, kOf<Float64, mode>}
constexpr Kernels kKernels = {{OF_EACH_FORMAT(kSoftmax), OF_EACH_FORMAT(kLogSoftmax),
                               OF_EACH_FORMAT(kGradient), OF_EACH_FORMAT(kLogGradient)}};

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
