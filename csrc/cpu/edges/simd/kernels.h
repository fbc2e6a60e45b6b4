// What each level offers the edge operators. All tensors are dense, and all ids are in range.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::edges {

struct EdgeJob {
  Elements first;   // weight [E, H], or query [N, H, D]
  Elements second;  // value or key, [M, H, D]
  Integers src;
  Integers dst;
  void* out;
  int64_t heads;
  int64_t depth;
  bool rounds = true;  // If not, sums are written in the type of the arithmetic.
};

struct Range {
  int64_t begin, end;
};

struct Kernels {
  // Row i of `out` sums the edges order[bounds[i]] up to order[bounds[i + 1]].
  void (*aggregate[kFloatTypeCount])(const EdgeJob& job, const int64_t* bounds,
                                     const int64_t* order, int64_t begin, int64_t end);
  // For rows of at most `most_scattered` elements. A table has a row of doubles for each node,
  // rounded up to a power of two. The first sums those of some edges that go into some nodes, and
  // the second writes some nodes' sums over `parts` tables.
  void (*scatter[kFloatTypeCount])(const EdgeJob& job, Range edges, Range nodes, double* table);
  void (*merge[kFloatTypeCount])(const EdgeJob& job, Range nodes, double* tables, int64_t parts,
                                 int64_t table_size);
  int most_scattered[kFloatTypeCount];
  // Writes edges [begin, end).
  void (*dot[kFloatTypeCount])(const EdgeJob& job, int64_t begin, int64_t end);
};

DECLARE_KERNEL_TABLE(Kernels, kKernels, kernels)

}  // namespace ascend_ragged::cpu::edges
