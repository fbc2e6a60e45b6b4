// What each level offers the packed-sequence operators.
#pragma once

#include "csrc/cpu/simd/views.h"
#include "csrc/cpu/simd_level.h"

namespace ascend_ragged::cpu {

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

// [items, copies, size], to be summed into [items, size]. What lies between two axes is in the type
// of the arithmetic.
struct CopyAxis {
  const void* from;
  void* to;
  int64_t copies;
  int64_t size;
  bool is_first;
  bool is_last;
};

struct PackedKernels {
  void (*softmax[kFloatTypeCount])(const ScoreRows& rows);
  void (*gradient[kFloatTypeCount])(const ScoreRows& rows);
  // Writes about the elements [begin, end) of the sums: ranges that meet leave no gap or overlap.
  void (*sum_copies[kFloatTypeCount])(const CopyAxis& axis, int64_t begin, int64_t end);
  // Writes each of `runs` consecutive runs `copies` times over.
  void (*repeat_runs)(const char* from, char* to, int64_t runs, int64_t run_bytes, int64_t copies);
  // Row i of `to` becomes row sources[i] of `from`, or zeros where that is negative.
  void (*pick_rows)(const char* from, int64_t stride_bytes, const int64_t* sources, int64_t rows,
                    int64_t row_bytes, char* to);
};

DECLARE_KERNEL_TABLE(PackedKernels, kPackedKernels, packed_kernels)

}  // namespace ascend_ragged::cpu
