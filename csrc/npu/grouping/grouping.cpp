#include "csrc/npu/grouping/grouping.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include <cmath>

#include "aclrtlaunch_ragged_fold.h"
#include "aclrtlaunch_ragged_list_groups.h"
#include "aclrtlaunch_ragged_partition.h"
#include "aclrtlaunch_ragged_sort_buckets.h"
#include "aclrtlaunch_ragged_survey.h"
#include "csrc/npu/grouping/walks.h"

namespace ascend_ragged::grouping {
namespace {

void queue_survey(npu::Call& call, SurveyLaunch args) {
  const int64_t cores = plan(call.chip(), args);
  call.launch(aclrtlaunch_ragged_survey, cores, args);
}

Tensor group(const Tensor& index, std::optional<int64_t> nodes) {
  guards::index(index, index, index.numel(), nodes);
  npu::Call call("graph_softmax", index);
  return group_by_index(call, index, nodes);
}

// Writes `ranks`, and what else `list` asks for. `walk` has the ids and their sorting.
void queue_listing(npu::Call& call, const FoldLaunch& walk, const Tensor& ranks, ListLaunch list) {
  if (walk.slots == 0 && !list.of_ptr) return (void)ranks.zero_();
  list.ids = walk.ids;
  list.sorting = walk.sorting;
  list.slots = walk.slots;
  list.groups = walk.groups;
  list.id_bytes = list.far_id_bytes = walk.id_bytes;
  list.batch_slots = kListTile;
  list.ranks = npu::address(ranks);
  list.queries = ranks.numel();
  list.result_bytes = ranks.element_size();
  call.launch(aclrtlaunch_ragged_list_groups, cores_for_list(call.chip(), list), list);
}

std::tuple<Tensor, Tensor> group_index(const Tensor& index, int64_t nodes) {
  guards::group_index(index, nodes);
  npu::Call call("group_index", index);
  const Tensor order = call.empty(index.sizes(), index.scalar_type());
  const Tensor ptr = call.empty({nodes + 1}, index.scalar_type());
  queue_listing(call, over_index(call, index, nodes), ptr, {.order = npu::address(order)});
  return {order, ptr};
}

std::tuple<Tensor, Tensor> order_edges(const Tensor& ends, int64_t sources, int64_t targets,
                                       bool by_source) {
  guards::edge_index(ends, sources, targets);
  npu::Call call("Graph", ends);
  const int64_t edges = ends.size(1), loops = std::min(sources, targets);
  const Tensor all = at::cat({ends, at::arange(loops, ends.options()).expand({2, loops})}, 1);
  const Tensor slots = call.empty({3, edges + loops}, at::kInt);
  const Tensor ptr = call.empty({(by_source ? sources : targets) + 1}, at::kInt);
  queue_listing(call, over_index(call, all[by_source ? 0 : 1], ptr.numel() - 1), ptr,
                {.far_ids = call.dense(all[by_source ? 1 : 0]),
                 .order = npu::address(slots[2]),
                 .sorted_ids = npu::address(slots[0]),
                 .sorted_far_ids = npu::address(slots[1])});
  return {slots, ptr};
}

}  // namespace

Tensor group_by_index(npu::Call& call, const Tensor& index, std::optional<int64_t> nodes) {
  const int64_t edges = index.numel(), largest = guards::largest_id(nodes);
  REQUIRE(edges <= kMaxEdges);
  const Tensor grouping = call.empty({Layout{edges}.words()}, at::kInt);
  if (edges == 0) return grouping;
  SortLaunch sort{.index = call.dense(index),
                  .grouping = npu::address(grouping),
                  .edges = edges,
                  .largest_id = largest};
  sort.id_bytes = index.element_size();
  const int64_t buckets = plan(call.chip(), sort);
  sort.samples = call.workspace(sort.sample_count * sort.id_bytes);
  sort.splits = call.workspace(ceil_div(edges, sort.tile_edges) * kSplitsPerTile * 4);
  sort.tile_records = call.workspace(8 * edges);
  sort.spare_records = call.workspace(8 * edges);
  queue_survey(call, {.values = sort.index,
                      .grouping = sort.grouping,
                      .samples = sort.samples,
                      .count = edges,
                      .first_at_most = largest,
                      .last_at_most = largest,
                      .sample_stride = sort.sample_stride,
                      .value_bytes = sort.id_bytes});
  // These two return at once if the survey found the index in order.
  call.launch(aclrtlaunch_ragged_partition, buckets, sort);
  call.launch(aclrtlaunch_ragged_sort_buckets, buckets, sort);
  return grouping;
}

void* checked_sorting(npu::Call& call, const Tensor& sorting, const Tensor& index) {
  REQUIRE(sorting.dtype() == at::kInt && beside(sorting, index) &&
          sorting.sizes().equals({Layout{index.numel()}.words()}));
  return call.dense(sorting);
}

void* survey(npu::Call& call, const Tensor& values, int64_t first_at_most, int64_t last_at_least,
             int64_t last_at_most) {
  void* findings = call.workspace(4 * Layout{}.changes());
  queue_survey(call, {.values = call.dense(values),
                      .grouping = findings,
                      .count = values.numel(),
                      .first_at_most = first_at_most,
                      .last_at_least = last_at_least,
                      .last_at_most = last_at_most,
                      .value_bytes = static_cast<int32_t>(values.element_size())});
  return findings;
}

std::pair<FoldLaunch, Tensor> over_boundaries(npu::Call& call, const Tensor& ptr, int64_t rows) {
  REQUIRE(rows <= kMaxEdges);
  void* const findings = survey(call, ptr, 0, rows, rows);
  const Tensor ids = call.empty({rows}, at::kInt), ends = npu::row_major(ptr).slice(0, 1);
  FoldLaunch args = over_index(call, ids, ends.numel(), findings);
  args.of_ptr = true;
  if (rows > 0) queue_listing(call, over_index(call, ends, 0, findings), ids, {.of_ptr = true});
  return {args, ids};
}

FoldLaunch over_index(npu::Call& call, const Tensor& ids, int64_t groups, void* sorting) {
  REQUIRE(groups <= 1 << kKeyBits);  // The sort's keys must be the ids themselves.
  const Tensor dense = npu::row_major(ids);
  return {.ids = call.dense(dense),
          .sorting = sorting ? sorting : call.dense(group_by_index(call, dense, groups)),
          .slots = ids.numel(),
          .edges = ids.numel(),
          .groups = groups,
          .id_bytes = static_cast<int32_t>(ids.element_size())};
}

Tensor fold(npu::Call& call, FoldLaunch args, Term term, const WalkTensors& tables) {
  const Tensor& result = tables.out.defined() ? tables.out : tables.edge_out;
  args.type = npu::float_type(result.scalar_type());
  REQUIRE(width_of(result) < 1 << 30);  // A copy holds its stride in 32 bits.
  if (result.numel() == 0) return result;
  if (tables.out.defined() && !args.divides)
    result.fill_(args.fold == Fold::kLogSumExp ? -INFINITY : 0);
  args.term = term;
  args.heads = tables.weights.defined() ? width_of(tables.weights) : 1;
  args.depth = width_of(result) / args.heads;
  plan_chunks(args);
  walk_slots<FoldBuffers>(call, aclrtlaunch_ragged_fold, args, tables);
  return result;
}

Tensor shares_of(npu::Call& call, const Tensor& grad, FoldLaunch args, Term term,
                 WalkTensors tables) {
  args.divides = true;
  tables.out = call.empty(grad.sizes(), at::kFloat).copy_(grad);
  return fold(call, args, term, tables);
}

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("_group", group);
  m.impl("group_index", group_index);
  m.impl("_order_edges", order_edges);
}

}  // namespace ascend_ragged::grouping
