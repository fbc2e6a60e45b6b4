// The CPU kernels that put rows, or a graph's edges, in the order of their groups.
#include <ATen/ops/stack.h>
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/grouping/order.h"
#include "csrc/cpu/grouping/walk.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/grouping.h"

namespace ascend_ragged::cpu {
namespace {

Tensor tensor_of(const int64_t* values, int64_t count, at::ScalarType type) {
  const Tensor out = allocate_output({count}, type);
  parallel_ranges(count, 4 * kGrainElements, [&](int64_t begin, int64_t end) {
    if (type == at::kInt)
      std::copy(values + begin, values + end, out.mutable_data_ptr<int32_t>() + begin);
    if (type == at::kLong)
      std::copy(values + begin, values + end, out.mutable_data_ptr<int64_t>() + begin);
  });
  return out;
}

std::tuple<Tensor, Tensor> group_index(const Tensor& index, int64_t nodes) {
  guards::group_index(index, nodes);
  const CheckedIds checked(index, nodes - 1);
  const GroupOrder sorted(checked.ids, index.numel(), 0, nodes);
  return {tensor_of(sorted.order(), index.numel(), index.scalar_type()),
          tensor_of(sorted.boundaries(), nodes + 1, index.scalar_type())};
}

std::tuple<Tensor, Tensor> order_rows(const Tensor& index, int64_t nodes) {
  guards::order_rows(index, nodes);
  const auto [order, ptr] = group_index(index, nodes);
  return {at::stack({index.index_select(0, order), order}).to(at::kInt), ptr.to(at::kInt)};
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
  const int64_t* const order = sorted.order();

  const auto write_edges = [&](int64_t node, int64_t begin, int64_t end) {
    const int64_t shift = std::min(node, loops);
    with_type(by_source ? dst.ids : src.ids, [&](const auto* other_ends) {
      for (int64_t i = begin; i < end; ++i) {
        __builtin_prefetch(other_ends + order[std::min(i + 32, edges - 1)]);
        own[shift + i] = node;
        others[shift + i] = other_ends[order[i]];
        numbers[shift + i] = order[i];
      }
    });
  };
  const auto close = [&](int64_t node, int64_t end) {
    starts[node + 1] = end + std::min(node + 1, loops);
    if (node >= loops) return;
    own[end + node] = others[end + node] = node;
    numbers[end + node] = edges + node;
  };
  const auto write_nodes = [&](const Groups& groups) {
    for (int64_t i = 0; i < groups.count; ++i) {
      write_edges(groups.first + i, groups.bounds[i], groups.bounds[i + 1]);
      close(groups.first + i, groups.bounds[i + 1]);
    }
  };
  const auto write_hub = [&](const Groups& hub) {
    const int64_t first = hub.bounds[0];
    parallel_ranges(hub.bounds[1] - first, kGrainElements / 4, [&](int64_t begin, int64_t end) {
      write_edges(hub.first, first + begin, first + end);
    });
    close(hub.first, hub.bounds[1]);
  };
  starts[0] = 0;
  walk_groups({sorted.boundaries(), true}, nodes, {4, write_nodes, write_hub});
  return {slots, ptr};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("group_index", &group_index);
  m.impl("_order_rows", &order_rows);
  m.impl("_order_edges", &order_edges);
}

}  // namespace ascend_ragged::cpu
