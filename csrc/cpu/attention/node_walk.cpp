#include "csrc/cpu/attention/node_walk.h"

#include <cstring>
#include <mutex>

#include "csrc/cpu/grouping/walk.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu::attention {
namespace {

// A node with more slots is taken in pieces, whose results are merged in float64. That keeps it
// accurate and shares it among the threads, and the pieces depend on its size alone.
constexpr int64_t kPieceSlots = 2048;

// Writes a node's results from its pieces'.
void merge(Pass pass, const std::vector<Tensor>& results, int64_t node,
           std::vector<Tensor> pieces) {
  if (pass != kForward) {
    for (size_t i = 0; i < results.size(); ++i) results[i][node].copy_(pieces[i].sum(0));
    return;
  }
  const Tensor shift = pieces[1].amax(0), shares = pieces[1].sub(shift).exp().mul(pieces[2]);
  const Tensor total = shares.sum(0);
  total.masked_fill_(total.eq(0), 1);
  results[0][node].copy_(pieces[0].mul(shares.div(total).unsqueeze(2)).sum(0));
  results[1][node].copy_(shift);
  results[2][node].copy_(total);
}

}  // namespace

NodeWalk::NodeWalk(const Grouping& order, int64_t neighbours)
    : slots_(order.slots.contiguous()),
      ptr_(checked_boundaries(order.ptr)),
      edges_(order.edges),
      self_loops_(order.self_loops) {
  REQUIRE(ptr_.greatest == slots_.size(1));
  CheckedIds{slots_[1], neighbours - 1};
  CheckedIds{slots_[2], slots_.size(1) - 1};
}

void NodeWalk::run(Pass pass, Job job, const std::vector<Tensor>& results) const {
  job.slots = slots_.size(1);
  job.neighbours = slots_.const_data_ptr<int32_t>() + job.slots;
  job.numbers = job.neighbours + job.slots;
  job.edges = edges_;
  job.self_loops = self_loops_;
  std::transform(results.begin(), results.end(), job.results, table_of);
  const auto kernel = kernels_for(job).passes[pass];

  std::mutex mutex;
  std::vector<Span> pieces;
  const auto visit = [&](const Groups& nodes) {
    Span spans[Groups::kMost];
    int64_t count = 0;
    for (int64_t i = 0; i < nodes.count; ++i) {
      const int64_t node = nodes.first + i, begin = nodes.bounds[i], end = nodes.bounds[i + 1];
      if (end - begin <= kPieceSlots) {
        spans[count++] = {node, begin, end, node, false};
        continue;
      }
      const std::lock_guard<std::mutex> lock(mutex);
      for (int64_t first = begin; first < end; first += kPieceSlots) {
        const int64_t row = pieces.size();
        pieces.push_back({node, first, std::min(first + kPieceSlots, end), row, true});
      }
    }
    kernel(job, spans, count);
  };
  // At most 16, so that the walk's hubs, which one thread visits, are all taken in pieces.
  const int64_t row_cost = std::min(job.heads * std::max(job.key_depth, job.value_depth),
                                    2 * kGrainElements / kPieceSlots);
  walk_groups(ptr_.ids, ptr_.dense.numel() - 1, {row_cost, visit, visit});
  if (pieces.empty()) return;

  std::vector<Tensor> partial;
  for (const Tensor& result : results) {
    partial.push_back(allocate_output(with_rows(result, pieces.size()), result.scalar_type()));
  }
  std::transform(partial.begin(), partial.end(), job.results, table_of);
  parallel_tasks(pieces.size(), [&](int64_t i) { kernel(job, &pieces[i], 1); });
  for (size_t first = 0, end = 0; first < pieces.size(); first = end) {
    while (end < pieces.size() && pieces[end].node == pieces[first].node) ++end;
    std::vector<Tensor> of_node;
    for (const Tensor& rows : partial) of_node.push_back(rows.slice(0, first, end).to(at::kDouble));
    merge(pass, results, pieces[first].node, of_node);
  }
}

void NodeWalk::clear_replaced_loops(const Tensor& per_edge) const {
  if (!self_loops_ || !per_edge.defined() || per_edge.numel() == 0) return;
  const int64_t count = slots_.size(1), bytes = per_edge.nbytes() / count;
  const int32_t* const nodes = slots_.const_data_ptr<int32_t>();
  char* const rows = static_cast<char*>(per_edge.mutable_data_ptr());
  parallel_ranges(count, 4 * kGrainElements, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t number = nodes[2 * count + i];
      if (nodes[i] == nodes[count + i] && number < edges_)
        std::memset(rows + number * bytes, 0, bytes);
    }
  });
}

}  // namespace ascend_ragged::cpu::attention
