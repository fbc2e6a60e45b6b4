// What each level offers the operators that score given tokens. They work on slices of a row.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::sampling {

// A slice fits in L1. Slices decide how a row's sums round, so their length is fixed.
constexpr int64_t kScoreSlice = 4096;

struct LogitSlice {
  const void* logits;
  int64_t stride;
  int64_t length;
  float temperature;
};

// With d = (logit - best) / temperature, sums[n] is the sum of exp(d) * d^n.
struct SliceSums {
  double best;
  double sums[3];
};

// A logit's gradient is (its tokens' gradients + p * (constant + slope * log p)) / temperature.
struct SliceGradient {
  double best, log_total;
  double constant, slope;
  Integers tokens;
  const float* token_grads;
  int64_t token_count;
  int64_t first;  // The id of the slice's first logit.
};

struct ScoreKernels {
  double (*read[kFloatTypeCount])(const void* logit);
  SliceSums (*sum[kFloatTypeCount])(const LogitSlice& slice, bool with_moments);
  void (*differentiate[kFloatTypeCount])(const LogitSlice& slice, const SliceGradient& terms,
                                         void* out);
};

DECLARE_KERNEL_TABLE(ScoreKernels, kScoreKernels, score_kernels)

}  // namespace ascend_ragged::cpu::sampling
