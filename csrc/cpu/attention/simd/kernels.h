// What each level offers attention. Rows are whole vectors, and all ids are in range.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/cpu/runtime/simd_level.h"

namespace ascend_ragged::cpu::attention {

enum class Score { kDot, kGat, kGatV2 };

// A tensor with a row for each node or edge, and heads in each row. Strides count elements.
struct Table {
  void* data = nullptr;
  int64_t row_stride = 0, head_stride = 0;
};

// Slots of one node, whose results go to `row`. A piece is part of a long node's slots.
struct Span {
  int64_t node, begin, end, row;
  bool is_piece;
};

struct Job {
  // For each slot: the node at the edge's other end, and the edge's number.
  const int32_t *neighbours, *numbers;
  int64_t slots, edges;
  bool self_loops;

  int64_t heads, key_depth, value_depth;
  FloatType row_type;  // Of keys, values and edge terms. All else has the type of the arithmetic.
  Score score;
  double scale_or_slope;
  Table own, other;  // The score's operands at this end of the edges, and at the other.
  Table value, att, bias, edge_term, dropout;
  Table shift, total, delta, grad_out, grad_weights;
  Table softmax;  // | shift | scaled total | delta | GAT's score |: an edge fetches few lines.
  Table weights, score_grads, term_grads;  // Written for each edge.
  Table results[3];                        // Written for each span.
};

// For the kernels of edge features: features in `edge_term`, with `key_depth` columns; tables in
// `own` and `other`; and their weights in `weights` and `score_grads`.
enum Pass {
  kForward,      // results: out, shift, total. Leaves the scores in `weights`.
  kWeights,      // Turns those scores into weights.
  kBySource,     // results: the gradients of source and value. Writes `score_grads`.
  kByTarget,     // results: the gradient of target, and each target's share of that of att.
  kFeatureDots,  // Writes `weights`.
  kFeatureSums,  // results: a table.
  kSpreadRows,   // Writes `term_grads`.
  kPassCount,
};

struct FormatKernels {
  void (*passes[kPassCount])(const Job& job, const Span* spans, int64_t count);
  // Writes rows [begin, end) of `softmax`, adding each head's grad_out times `value` to its delta.
  void (*pack_softmax)(const Job& job, int64_t begin, int64_t end);
};

using Kernels = FormatKernels[kFloatTypeCount];
DECLARE_KERNEL_TABLE(Kernels, kKernels, widest_kernels)

static inline const FormatKernels& kernels_for(const Job& job) {
#if defined(__x86_64__)  // Heads are padded to 8 numbers, which is half a vector of AVX-512.
  if (simd_level() == SimdLevel::kAvx512 && (job.key_depth | job.value_depth) % 16 != 0)
    return avx2::kKernels[job.row_type];
#endif
  return widest_kernels()[job.row_type];
}

}  // namespace ascend_ragged::cpu::attention
