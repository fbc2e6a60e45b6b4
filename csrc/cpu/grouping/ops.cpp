// The CPU kernels that put rows, or a graph's edges, in the order of their groups.
#include <ATen/ops/from_blob.h>
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/grouping/order.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/grouping.h"

namespace ascend_ragged::cpu {
namespace {

Tensor tensor_of(const int64_t* values, int64_t count, at::ScalarType type) {
  const Tensor from = at::from_blob(const_cast<int64_t*>(values), {count}, at::kLong);
  return allocate_output({count}, type).copy_(from);
}

std::tuple<Tensor, Tensor> group_index(const Tensor& index, int64_t nodes) {
  guards::group_index(index, nodes);
  const CheckedIds checked(index, nodes - 1);
  const GroupOrder sorted(checked.ids, index.numel(), 0, nodes);
  return {tensor_of(sorted.order(), index.numel(), index.scalar_type()),
          tensor_of(sorted.boundaries(), nodes + 1, index.scalar_type())};
}

// A node's loop comes last among its slots, so each slot lies after one loop for every node before.
std::tuple<Tensor, Tensor> order_edges(const Tensor& ends, int64_t sources, int64_t targets,
                                       bool by_source) {
  guards::edge_index(ends, sources, targets);
  const CheckedIds src(ends[0], sources - 1), dst(ends[1], targets - 1);
  const int64_t edges = ends.size(1), loops = std::min(sources, targets), count = edges + loops;
  const int64_t nodes = by_source ? sources : targets;
  const Tensor slots = allocate_output({3, count}, at::kInt),
               ptr = allocate_output({nodes + 1}, at::kInt);
  int32_t *const own = slots.mutable_data_ptr<int32_t>(), *const others = own + count,
                 *const numbers = others + count, *const starts = ptr.mutable_data_ptr<int32_t>();
  const GroupOrder sorted(by_source ? src.ids : dst.ids, edges, 0, nodes);
  const int64_t *const order = sorted.order(), *const bounds = sorted.boundaries();
  parallel_ranges(nodes + 1, kGrainElements, [&](int64_t node, int64_t end) {
    for (; node < end; ++node) starts[node] = bounds[node] + std::min(node, loops);
  });
  with_type(by_source ? dst.ids : src.ids, [&](const auto* other_ends) {
    parallel_ranges(count, kGrainElements / 4, [=](int64_t slot, int64_t end) {
      int64_t node = partition_point(0, nodes, [&](int64_t i) { return starts[i + 1] <= slot; });
      for (; slot < end; ++node) {
        const int64_t shift = std::min(node, loops), stop = std::min(bounds[node + 1] + shift, end);
        for (; slot < stop; ++slot) {
          __builtin_prefetch(other_ends + order[std::min(slot - shift + 32, edges - 1)]);
          own[slot] = node;
          others[slot] = other_ends[numbers[slot] = order[slot - shift]];
        }
        if (node >= loops || slot == end) continue;
        own[slot] = others[slot] = node;
        numbers[slot++] = edges + node;
      }
    });
  });
  return {slots, ptr};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("group_index", &group_index);
  m.impl("_order_edges", &order_edges);
}

}  // namespace ascend_ragged::cpu
