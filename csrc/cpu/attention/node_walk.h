// Runs a pass of attention over one side of a graph, a node at a time.
#pragma once

#include <vector>

#include "csrc/cpu/attention/simd/kernels.h"
#include "csrc/cpu/grouping/ids.h"
#include "csrc/guards/attention.h"

namespace ascend_ragged::cpu::attention {

// Of a tensor whose first two dimensions are rows and heads, and whose last is dense.
inline Table table_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {const_cast<void*>(tensor.const_data_ptr()), tensor.stride(0),
          tensor.dim() == 2 ? 1 : tensor.stride(1)};
}

class NodeWalk {
 public:
  // Checks the ids. There are `neighbours` nodes at the edges' other ends.
  NodeWalk(const Grouping& order, int64_t neighbours);

  // `results` have a row for each node.
  void run(Pass pass, Job job, const std::vector<Tensor>& results = {}) const;

  // No pass visits the loops that added ones replace. This sets their rows to zero.
  void clear_replaced_loops(const Tensor& per_edge) const;

 private:
  Tensor slots_;
  CheckedIds ptr_;
  int64_t edges_;
  bool self_loops_;
};

}  // namespace ascend_ragged::cpu::attention
