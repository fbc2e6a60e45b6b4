// What each level offers the edge operators. All tensors are dense, and all ids are in range.
#pragma once

#include "csrc/cpu/simd/views.h"
#include "csrc/cpu/simd_level.h"

namespace ascend_ragged::cpu {

struct Elements {
  const void* data;
  int64_t count;
};

struct EdgeJob {
  Elements first;   // weight [E, H], or query [N, H, D]
  Elements second;  // value or key, [M, H, D]
  Integers src;
  Integers dst;
  void* out;
  int64_t heads;
  int64_t depth;
};

struct EdgeKernels {
  // Node n has the edges order[bounds[n]] up to order[bounds[n + 1]]. Writes nodes [begin, end).
  void (*aggregate[kFloatTypeCount])(const EdgeJob& job, const int64_t* bounds,
                                     const int64_t* order, int64_t begin, int64_t end);
  // The same from the edges as they come, for rows of at most `most_scattered` elements. `table`
  // has
  // room for the nodes' rows in doubles, each rounded up to a power of two.
  void (*scatter[kFloatTypeCount])(const EdgeJob& job, int64_t begin, int64_t end, double* table);
  int most_scattered[kFloatTypeCount];
  // Writes edges [begin, end).
  void (*dot[kFloatTypeCount])(const EdgeJob& job, int64_t begin, int64_t end);
};

DECLARE_KERNEL_TABLE(EdgeKernels, kEdgeKernels, edge_kernels)

}  // namespace ascend_ragged::cpu
