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
             : NarrowGroups<Format, false, false>::most_rows(width);
}

template <typename Format, bool is_gradient>
void short_groups(const Panel& panel, const int64_t* bounds, int64_t count) {
  constexpr int kFull = kLanes<typename Format::Real>;
  if (panel.width > kFull) return wide_groups<Format, is_gradient>(panel, bounds, count);
  kFull % panel.width == 0 ? NarrowGroups<Format, is_gradient, true>::run(panel, bounds, count)
                           : NarrowGroups<Format, is_gradient, false>::run(panel, bounds, count);
}

template <typename Format, bool is_gradient>
constexpr SoftmaxKernels kSoftmax = {
    most_rows_in_short_group<Format>,
    short_groups<Format, is_gradient>,
    TablePasses<Format, is_gradient>::add_terms,
    merge_tables<Sum, typename Format::Real>,
    TablePasses<Format, is_gradient>::write_results,
    is_gradient ? nullptr : TablePasses<Format, false>::find_maxima,
    merge_tables<Max, typename Format::Real>,
    TablePasses<Format, false>::choose_shifts,
};

}  // namespace

constexpr Kernels kKernels = {
    {kSoftmax<Float32, false>, kSoftmax<Float16, false>, kSoftmax<BFloat16, false>,
     kSoftmax<Float64, false>},
    {kSoftmax<Float32, true>, kSoftmax<Float16, true>, kSoftmax<BFloat16, true>,
     kSoftmax<Float64, true>},
};

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
