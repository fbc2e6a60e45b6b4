// What each level offers the reductions. All tensors are dense, and all ids are in range.
//
// Each element gives a term, a group's terms are folded by column, and its result follows from that
// total. A gradient is a fold too: each row gets its term times its group's gradient over its
// total.
#pragma once

#include "csrc/cpu/grouping/simd/kernels.h"

namespace ascend_ragged::cpu::reduce {

// The last two compare each element with its group's pivot: x == pivot, or exp(x - pivot).
enum Fold { kSum, kMax, kMin, kTies, kExponentials, kFoldCount };

enum class Finish {
  kTotal,  // 0 for a group without rows
  kMean,
  kUnshiftedLog,  // NaN where the total is out of range
  kShiftedLog,    // only in place of those
  kMeanFactor,    // gradient / rows; nothing is folded
  kFactor,        // gradient / total, in the type of the arithmetic
};

// Tensors other than `src` have a row for each group.
struct Job {
  Elements src;
  int64_t width;
  Elements pivots;  // May be null, for pivots of 0.
  const void* gradient;
  void* out;
  Finish finish;
  bool* left_nan;  // Is set by kUnshiftedLog, atomically.
};

constexpr int64_t kTileElements = 2048;
constexpr int64_t kMaxTableWidth = 256;
// The error of a float sum grows with its length, so after this many terms it moves to doubles.
constexpr int64_t kShortSum = 64;

// Uninitialised memory for one part of the rows, with a vector to spare after each array.
struct PartTable {
  void* cells;  // In the type of the arithmetic.
  int64_t* counts;
  double* spills;  // Shaped as the cells, and touched only for groups with kShortSum rows.
};

// The doubles that a piece of a hub takes: whole vectors, at every level.
static constexpr int64_t piece_pitch(int64_t width) { return (width + 15) / 16 * 16; }

struct FoldKernels {
  // Groups of adjacent rows, from number `first` on. Row i is row order[i], if that is given.
  void (*fold_groups)(const Job& job, const int64_t* order, int64_t first, const int64_t* bounds,
                      int64_t count);
  // Some rows of a hub, into piece_pitch(width) doubles.
  void (*fold_piece)(const Job& job, const int64_t* order, int64_t group, int64_t begin,
                     int64_t end, double* totals);
  void (*finish_hub)(const Job& job, int64_t group, int64_t rows, const double* totals,
                     int64_t pieces);

  // Rows in any order.
  void (*fill_table)(const Job& job, const Slots& slots, int64_t begin, int64_t end,
                     const PartTable& table);
  void (*finish_tables)(const Job& job, int64_t pitch, const PartTable* tables, int64_t parts,
                        int64_t first_group, int64_t end_group);

  // Gives rows [begin, end) of `to` their terms times their groups' rows of `job.gradient`. For
  // kSum every term is 1; for the others those rows are in the type of the arithmetic.
  void (*spread)(const Job& job, Integers ids, int64_t begin, int64_t end, void* to);
};

struct Kernels {
  FoldKernels of[kFoldCount][kFloatTypeCount];
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::reduce
