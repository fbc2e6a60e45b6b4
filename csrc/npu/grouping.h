// Queues the kernels that find out, on the device, how rows fall into groups.
#pragma once

#include "csrc/npu/launch.h"
#include "csrc/ops/graph.h"

namespace ascend_ragged::npu {

struct Grouping {
  Workspace memory;
  at::Tensor source;  // The dense index or ptr.
  void* findings;
  int32_t survey_cores;
  void* boundaries;   // ptr, or the change bits of an index that turns out to be in order.
  void* records;      // The sorted (key, edge) records of one that does not.
  void* edges;        // The same edges as a plain list.
  int64_t ptr_count;  // 0 for an index.
};

// The index is not empty.
Grouping group_by_index(const char* op, const Chip& chip, Argument index, NodeCount nodes);
Grouping group_by_ptr(const char* op, const Chip& chip, const at::Tensor& ptr, int64_t rows);

}  // namespace ascend_ragged::npu
