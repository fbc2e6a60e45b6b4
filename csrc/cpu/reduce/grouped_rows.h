// Rows that fall into groups, and the routes by which they are folded.
#pragma once

#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/grouping/order.h"
#include "csrc/cpu/reduce/simd/kernels.h"

namespace ascend_ragged::cpu::reduce {

class GroupedRows {
 public:
  // Both check the values that they are given.
  GroupedRows(const Tensor& index, int64_t groups, at::ScalarType type);
  GroupedRows(int64_t rows, const Tensor& ptr, at::ScalarType type);

  int64_t rows() const { return rows_; }
  int64_t groups() const { return groups_; }

  // There must be rows, and columns.
  void fold(Fold fold, const Job& job);
  void spread(Fold fold, const Job& job, void* to) const;

 private:
  void fold_adjacent(const FoldKernels& kernels, const Job& job, Integers ptr,
                     const int64_t* order) const;
  void fold_in_tables(const FoldKernels& kernels, const Job& job, int64_t parts) const;

  const CheckedIds given_;
  const bool by_ptr_;
  const int64_t rows_, groups_;
  const at::ScalarType type_;
  std::optional<GroupOrder> sorted_;  // Kept for a second fold.
};

}  // namespace ascend_ragged::cpu::reduce
