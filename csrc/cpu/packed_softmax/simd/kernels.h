// What each level offers the softmax over packed scores.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::packed_softmax {

// Rows computed in step, since one alone is a long chain of dependent instructions.
constexpr int kRowsInStep = 4;
// Short rows are taken a tile at a time, small enough to stay in the L1 cache.
constexpr int kScoreTileElements = 3072;
constexpr int kMostScoreLanes = 16;

// Consecutive rows of one sequence's [heads * length, length] scores.
struct ScoreRows {
  const void* values;    // x, or y
  const void* gradient;  // y_grad; the softmax has none
  void* out;
  int64_t first_row;  // within the sequence
  int64_t rows;
  int64_t length;
  // The elements from here on that this thread owns. A row's last vector may run on into them, so
  // they must be computed afterwards.
  int64_t room;
  double scale;
  bool causal;
  // For the softmax: kScoreTileElements or kRowsInStep padded rows, whichever is more, in the type
  // of the arithmetic.
  void* scratch;
};

struct Kernels {
  void (*softmax[kFloatTypeCount])(const ScoreRows& rows);
  void (*gradient[kFloatTypeCount])(const ScoreRows& rows);
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::packed_softmax
