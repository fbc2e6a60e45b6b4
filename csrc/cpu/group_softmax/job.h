// One call of a graph softmax operator, forward or gradient, and the routes that compute it.
#pragma once

#include <algorithm>

#include "csrc/cpu/group_softmax/simd/kernels.h"
#include "csrc/cpu/grouping/simd/kernels.h"
#include "csrc/cpu/grouping/walk.h"

namespace ascend_ragged::cpu::group_softmax {

struct SoftmaxJob {
  const SoftmaxKernels& kernels;
  Panel whole;  // every column, so possibly too wide for the kernels
  int64_t element_size;
  int64_t scratch_budget;  // bytes

  // At most `width` columns, from `first` on.
  Panel panel(int64_t first, int64_t width) const {
    const auto advance = [&](Matrix matrix) {
      const int64_t bytes = first * matrix.column_stride * element_size;
      matrix.data = static_cast<const char*>(matrix.data) + bytes;
      return matrix;
    };
    return {advance(whole.values),
            advance(whole.gradient),
            static_cast<char*>(whole.out) + first * element_size,
            whole.out_row_stride,
            std::min(width, whole.width - first),
            whole.rows,
            whole.order};
  }

  // Computes groups of adjacent rows, for the walk.
  void operator()(const Groups& groups) const;
  GroupWork work() const { return {whole.width, *this, *this}; }
};

// For ids in any order, which must have been checked.
void run_unsorted_ids(SoftmaxJob job, Integers ids, const IntegerSummary& summary);

}  // namespace ascend_ragged::cpu::group_softmax
