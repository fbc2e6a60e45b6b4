// What each level offers the graph softmax operators.
//
// The softmax and its gradient have one shape. Each element gives a term (exp(x), or y * g), a
// group's terms are totalled by column, and each result follows from its element and that total.
#pragma once

#include "csrc/cpu/simd/views.h"
#include "csrc/cpu/simd_level.h"

namespace ascend_ragged::cpu {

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
  const int64_t* order = nullptr;  // If given, row i of the computation is row order[i].
  int64_t order_count = 0;
};

// Where each row's group lies in a table: at (id - first_id) * pitch. With no ids, at 0.
struct Slots {
  Integers ids;
  int64_t first_id;
  int64_t pitch;  // the panel's width, rounded up to 1, 2, 4 or a multiple of 8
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

// One thread's rows, and its tables: uninitialised, and padded to whole cache lines.
struct SharePass {
  TablePass rows;
  int64_t groups;
  void* totals;  // in the type of the arithmetic
  double* flushed;
  uint8_t* counts;  // one for each group
};

struct SoftmaxKernels {
  // Computes the groups between `count` + 1 boundaries. Each must fit in a tile.
  void (*short_groups)(const Panel& panel, const int64_t* bounds, int64_t count);
  void (*add_terms)(const TablePass& pass, double* totals);
  void (*raise_maxima)(const TablePass& pass, double* maxima);
  // Without shifts, gives up and returns false on meeting a total outside SoftmaxRange.
  bool (*write_results)(const TablePass& pass, const double* totals);
  void (*add_share)(const SharePass& share);
  // `tables` are the totals of every share. Gives up like write_results.
  bool (*write_share)(const SharePass& share, const void* const* tables, int64_t table_count);
};

struct IntegerSummary {
  int64_t least;
  int64_t greatest;
  bool sorted;
};

struct GraphKernels {
  SoftmaxKernels forward[kFloatTypeCount];
  SoftmaxKernels gradient[kFloatTypeCount];
  // Of a range that is not empty.
  IntegerSummary (*summarise)(Integers integers, int64_t begin, int64_t end);
  // Lists each i in [begin, end) with ids[i] != ids[i - 1], and returns how many there are.
  int64_t (*find_changes)(Integers ids, int64_t begin, int64_t end, int64_t* changes);
  void (*merge_totals)(double* into, const double* from, int64_t count);
  void (*merge_maxima)(double* into, const double* from, int64_t count);
};

DECLARE_KERNEL_TABLE(GraphKernels, kGraphKernels, graph_kernels)

}  // namespace ascend_ragged::cpu
