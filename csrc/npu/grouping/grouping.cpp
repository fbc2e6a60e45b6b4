#include "csrc/npu/grouping/grouping.h"

#include "aclrtlaunch_ragged_partition.h"
#include "aclrtlaunch_ragged_sort_buckets.h"
#include "aclrtlaunch_ragged_survey.h"
#include "csrc/guards/grouping.h"
#include "kernels/grouping/tiling.h"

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

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) { m.impl("_group", group); }

}  // namespace ascend_ragged::grouping
