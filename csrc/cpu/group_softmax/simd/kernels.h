// What each level offers the graph softmax operators.
//
// The softmax, its logarithm and their gradients have one shape. Each element gives a term (exp(x),
// y * g or g), a group's terms are totalled by column, and each result follows from its element and
// that total.
#pragma once

#include "csrc/cpu/grouping/simd/kernels.h"

namespace ascend_ragged::cpu::group_softmax {

enum Mode { kSoftmax, kLogSoftmax, kGradient, kLogGradient, kModeCount };
template <Mode mode>
constexpr bool kIsGradient = mode == kGradient || mode == kLogGradient;

// The loops work on tiles of whole rows, small enough that their buffers stay in the L1 cache.
constexpr int64_t kTileElements = 2048;
constexpr int64_t kMaxPanelWidth = 512;

// Adjacent columns of an operator's tensors, at most kMaxPanelWidth of them.
struct Panel {
  Matrix values;    // src, or softmax_out
  Matrix gradient;  // grad_output; the softmax has none
  void* out;
  int64_t out_row_stride;
  int64_t width;
  int64_t rows;
  const int64_t* order = nullptr;  // If given, row i of the computation is row order[i].
};

// Rows [begin, end). `shifts` is null, or a table of what to subtract from the logits, in the
// type of the arithmetic: double for float64 and float otherwise.
struct TablePass {
  Panel panel;
  Slots slots;
  int64_t begin;
  int64_t end;
  const void* shifts;
};

// A slot takes this many terms before its total spills into a slot of doubles.
constexpr int kTermsPerSpill = 64;

// Uninitialised memory for the totals of one part of the rows.
struct PartMemory {
  void* cells;              // in the type of the arithmetic, and whole cache lines of it
  uint8_t* counts;          // for each group
  uint32_t* spill_of;       // for each group
  int64_t* spilled_groups;  // for each spill
  double* spills;           // a slot for each spill
};

// Tables are in the type of the arithmetic, and their ranges are whole cache lines.
using MergeTables = void (*)(const void* const* tables, int64_t count, int64_t begin, int64_t end,
                             void* into);

struct SoftmaxKernels {
  int64_t (*most_rows_in_short_group)(int64_t width);
  // Computes the short groups between `count` + 1 boundaries. None may be empty.
  void (*short_groups)(const Panel& panel, const int64_t* bounds, int64_t count);

  // Exponentials may be left in the output, for write_results to find there.
  void (*add_terms)(const TablePass& pass, const PartMemory& part);
  MergeTables merge_totals;
  // Returns whether every total was within SoftmaxRange.
  bool (*write_results)(const TablePass& pass, const void* totals);

  // The gradient has no use for these.
  void (*find_maxima)(const TablePass& pass, const PartMemory& part);
  MergeTables merge_maxima;
  // Replaces each total with its maximum if it is out of range, and with 0 if not.
  void (*choose_shifts)(void* totals, const void* maxima, int64_t begin, int64_t end);
};

struct Kernels {
  SoftmaxKernels of[kModeCount][kFloatTypeCount];
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::group_softmax
