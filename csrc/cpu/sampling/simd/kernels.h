// What each level offers the operators on raw logits.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::sampling {

// A row's scratch memory is this many lists, in the type of the arithmetic.
constexpr int kLogitLists = 5;
// A list's room is a multiple of this, and at least this much more than the vocabulary.
constexpr int kLogitListPadding = 16;

struct RowSettings {
  float temperature;
  int64_t top_k;
  float top_p;
  float min_p;
  int64_t min_tokens;
  bool keep_ties;
  bool min_p_first;
};

struct LogitRow {
  const void* logits;
  int64_t stride;
  int64_t vocabulary;
  RowSettings settings;  // may be out of range
  void* scratch;
  int64_t list_room;
};

// Where one row's log-probabilities go.
struct Logprobs {
  int64_t top_n;
  bool raw;  // Of the logits as given, rather than of what was sampled.
  float* drawn;
  int64_t* top_tokens;
  float* top;
};

// What topp_sample finds in a row of running sums. Both are -1 if it ends below its start.
struct SumCounts {
  int32_t index, range;
};

struct Kernels {
  SumCounts (*count_sums[kFloatTypeCount])(const void* sums, int64_t length, float top_p,
                                           float uniform);
  void (*filter[kFloatTypeCount])(const LogitRow& row, double divisor, void* out);
  int64_t (*sample[kFloatTypeCount])(const LogitRow& row, float uniform,
                                     const Logprobs* logprobs);  // May be null.
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::sampling
