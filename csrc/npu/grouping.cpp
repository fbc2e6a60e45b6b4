#include "csrc/npu/grouping.h"

#include "aclrtlaunch_ragged_partition.h"
#include "aclrtlaunch_ragged_sort_buckets.h"
#include "aclrtlaunch_ragged_survey.h"
#include "kernels/grouping/tiling.h"

namespace ascend_ragged::npu {

Grouping group_by_index(const char* op, const Chip& chip, Argument index, NodeCount nodes) {
  const int64_t edges = index.tensor.numel();
  TORCH_CHECK_VALUE(edges <= grouping::kMaxEdges, op, ": ", index.name, " has ", edges,
                    " edges, expected at most ", grouping::kMaxEdges, " on an NPU");
  const at::Tensor ids = row_major(index.tensor);
  const c10::Device device = ids.device();
  const int64_t id_bytes = ids.element_size();
  const int64_t largest = nodes.largest_id();
  const auto survey = grouping::plan_survey(chip, edges);
  const auto sort = grouping::plan_sort(chip, edges);

  enum Part {
    kFindings,
    kChanges,
    kSamples,
    kSplits,
    kTileRecords,
    kRecords,
    kSpareRecords,
    kEdges
  };
  const int64_t record_bytes = edges * 8;
  const Workspace memory(device, {survey.findings_bytes, edges / 8 + 1, sort.samples * id_bytes,
                                  int64_t{sort.tiles} * grouping::kSplitsPerTile * 4, record_bytes,
                                  record_bytes, record_bytes, edges * 4});
  launch(op, device, survey.cores, aclrtlaunch_ragged_survey, address(ids), memory[kFindings],
         memory[kChanges], memory[kSamples], edges, survey.share, largest, 0, largest,
         sort.sample_stride, id_bytes);
  // These two return at once if the survey found the index in order.
  launch(op, device, sort.buckets, aclrtlaunch_ragged_partition, address(ids), memory[kFindings],
         memory[kSamples], memory[kTileRecords], memory[kSplits], edges, largest, id_bytes,
         survey.cores, sort.tile_edges, sort.samples, sort.sample_stride);
  launch(op, device, sort.buckets, aclrtlaunch_ragged_sort_buckets, address(ids), memory[kFindings],
         memory[kTileRecords], memory[kSplits], memory[kRecords], memory[kSpareRecords],
         memory[kEdges], edges, largest, id_bytes, survey.cores, sort.tile_edges);
  return {memory,         ids, memory[kFindings], survey.cores, memory[kChanges], memory[kRecords],
          memory[kEdges], 0};
}

Grouping group_by_ptr(const char* op, const Chip& chip, const at::Tensor& ptr, int64_t rows) {
  const at::Tensor bounds = row_major(ptr);
  const auto survey = grouping::plan_survey(chip, bounds.numel());
  const Workspace memory(bounds.device(), {survey.findings_bytes});
  launch(op, bounds.device(), survey.cores, aclrtlaunch_ragged_survey, address(bounds), memory[0],
         nullptr, nullptr, bounds.numel(), survey.share, 0, rows, rows, 0, bounds.element_size());
  return {memory,          bounds,  memory[0], survey.cores,
          address(bounds), nullptr, nullptr,   bounds.numel()};
}

}  // namespace ascend_ragged::npu
