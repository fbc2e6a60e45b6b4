// What each level offers for folding rows by group. All tensors are dense.
//
// Each element gives a term, a group's terms are folded by column, and its result follows from that
// total. A gradient is a fold too: each row gets its term times its group's gradient over its
// total.
#pragma once

#include "csrc/cpu/grouping/simd/kernels.h"

namespace ascend_ragged::cpu::fold {

// The last three compare each element with its group's pivot: x == pivot, exp(x - pivot), or for
// the gradient of an extreme by source, the row of `gradient` beside x where weight * pivot == x.
enum Fold { kSum, kMax, kMin, kTies, kExponentials, kTiedShares, kFoldCount };

enum class Finish {
  kTotal,  // 0 for a group without rows
  kMean,
  kUnshiftedLog,  // NaN where the total is out of range
  kShiftedLog,    // only in place of those
  kMeanFactor,    // gradient / rows; nothing is folded
  kFactor,        // gradient / total, in the type of the arithmetic
  kPiece,         // the total of part of a hub, in that type, in row 0
};

// Slot i takes row far[i] of `rows`, or row i if that is null, and the weights in row numbers[i].
struct Walk {
  const int32_t *far, *numbers;
  int64_t slots;
  uint64_t rows, weight_rows;
  int64_t spare_loops;  // The groups before this one end in a spare loop,
  bool self_loops;      // which with this replaces their other loops, and else is left out.
};

struct Flags {  // Set atomically.
  bool left_nan, met_bad_id;
};

// Tensors other than `src` and `weights` have a row for each group.
struct Job {
  FloatType type;
  Elements src;
  int64_t width;
  Walk walk;
  Integers far_of_rows;  // For the tables, which take rows as they come. May be null.
  Elements weights;      // May be null. `heads` in a row, in the type of the arithmetic.
  int64_t heads;
  const void* head_of_column;  // Integers as wide as the weights, with a vector to spare.
  Elements pivots;             // May be null, for pivots of 0.
  const void* gradient;
  void* out;
  Finish finish;
  Flags* flags;
};

struct Group {
  int64_t id, begin, end;
  uint64_t replaced = -1;   // Slots with this far end are left out,
  int64_t spare_loop = -1;  // but for this one.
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

struct FoldKernels {
  // Groups from number `first` on. Group i has the slots bounds[i] to bounds[i + 1].
  void (*fold_groups)(const Job& job, int64_t first, const int64_t* bounds, int64_t count);
  void (*finish_hub)(const Job& job, Group hub, const void* pieces, int64_t count);

  // Rows in any order.
  void (*fill_table)(const Job& job, const Slots& slots, int64_t begin, int64_t end,
                     const PartTable& table);
  void (*finish_tables)(const Job& job, int64_t pitch, const PartTable* tables, int64_t parts,
                        int64_t first_group, int64_t end_group);

  // Gives rows [begin, end) of `job.out` their terms times their groups' rows of `job.gradient`.
  // For kSum every term is 1; for the others those rows are in the type of the arithmetic.
  void (*spread)(const Job& job, Integers ids, int64_t begin, int64_t end);
};

struct Kernels {
  FoldKernels of[kFoldCount][kFloatTypeCount];
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::fold
