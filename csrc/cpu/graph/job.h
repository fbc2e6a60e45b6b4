// One call of a graph softmax operator, forward or gradient, and the routes that compute it.
#pragma once

#include <algorithm>

#include "csrc/cpu/simd/graph/kernels.h"

namespace ascend_ragged::cpu {

// Less work than this is not worth another thread.
constexpr int64_t kGrainElements = 16384;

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
};

// segments.cpp: groups of adjacent rows. Boundaries must have been checked.
void run_segments(const SoftmaxJob& job, Integers ptr, int64_t groups);
// Checks the order as it goes. If the ids fall, returns false and leaves the output undefined.
bool try_sorted_ids(const SoftmaxJob& job, Integers ids);

// unsorted.cpp: ids in any order, which must have been checked.
void run_unsorted_ids(SoftmaxJob job, Integers ids, const IntegerSummary& summary);

}  // namespace ascend_ragged::cpu
