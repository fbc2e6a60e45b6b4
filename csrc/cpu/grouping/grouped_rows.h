// Rows that fall into groups, and the routes by which they are folded.
#pragma once

#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/grouping/order.h"
#include "csrc/cpu/grouping/simd/fold_kernels.h"
#include "csrc/guards/grouping.h"

namespace ascend_ragged::cpu::fold {

// What a fold reads and writes. Tensors other than `src` and `weight` have a row for each group.
struct Operands {
  Tensor src, out;
  Tensor weight;  // May be undefined, as may the rest.
  Tensor pivots, gradient;
};

class GroupedRows {
 public:
  // All check the values that they are given. With `far`, row i is row far[i] of `src`.
  GroupedRows(const Tensor& index, int64_t groups, Integers far = {});
  GroupedRows(int64_t rows, const Tensor& ptr);
  // Folds the rows at the slots' far ends, or else those of the edges themselves.
  GroupedRows(const Grouping& grouping, bool at_far_ends);

  int64_t groups() const { return groups_; }

  // Returns `out`, which must have elements.
  Tensor fold(Fold fold, Finish finish, const Operands& operands);
  // Gives each row of `out` its term times its group's row of `gradient`. Not for a Grouping.
  Tensor spread(Fold fold, const Operands& operands) const;
  bool left_nan() const { return flags_.left_nan; }

 private:
  void fold_in_order(const FoldKernels& kernels, const Job& job, Integers ptr) const;
  void fold_in_tables(const FoldKernels& kernels, const Job& job, int64_t parts) const;

  const CheckedIds given_;
  const bool by_ptr_;
  const int64_t rows_, groups_;
  const Integers far_ = {};
  Tensor slots_;
  Walk walk_ = {};
  Flags flags_ = {};
};

inline Fold fold_of(Reduce reduce) {
  return reduce == Reduce::kMax ? kMax : reduce == Reduce::kMin ? kMin : kSum;
}

}  // namespace ascend_ragged::cpu::fold
