// Picks rows out of a padded tensor on an NPU, and puts them back.
#include <ATen/ops/full.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "aclrtlaunch_ragged_gather_rows.h"
#include "aclrtlaunch_ragged_scatter_rows.h"
#include "aclrtlaunch_ragged_survey.h"
#include "csrc/npu/launch.h"
#include "csrc/ops/graph.h"
#include "csrc/ops/packed.h"
#include "kernels/grouping/tiling.h"
#include "kernels/padding/tiling.h"

namespace ascend_ragged::npu {
namespace {

using padding::ScatterPhase;

// Sixteen bytes of NaN, of -1 for integers, or of true.
std::array<int64_t, 2> poison_of(at::ScalarType type) {
  constexpr int64_t kAllTrue = 0x0101010101010101;
  if (type == at::kBool) return {kAllTrue, kAllTrue};
  std::array<int64_t, 2> bits{-1, -1};
  // With every bit set, a number is already NaN in all of the IEEE formats.
  if (at::isComplexType(type) || at::isFloat8Type(type)) {
    const at::Tensor nans = at::full({16}, std::numeric_limits<float>::quiet_NaN(),
                                     at::device(at::kCPU).dtype(at::kFloat))
                                .to(type);
    std::memcpy(bits.data(), nans.const_data_ptr(), sizeof(bits));
  }
  return bits;
}

void check_positions(const char* op, const char* name, int64_t value) {
  TORCH_CHECK_VALUE(value <= padding::kMaxPositions, op, ": ", name, " is ", value,
                    ", expected at most ", padding::kMaxPositions, " on an NPU");
}

void check_indices_if_asked(const char* op, const at::Tensor& indices, int64_t rows) {
  if (!checks_values()) return;
  check_ids(op, {"indices", indices.cpu().contiguous()}, {"batch * seqlen", rows});
}

at::Tensor empty_rows(const at::Tensor& like, int64_t rows) {
  at::DimVector sizes(like.sizes());
  sizes[0] = rows;
  return empty_like(like, sizes);
}

at::Tensor gather_rows(const at::Tensor& padded, const at::Tensor& indices) {
  const char* op = "unpad_input";
  guard_gather_rows(padded, indices);
  const int64_t rows = padded.size(0), count = indices.size(0);
  check_indices_if_asked(op, indices, rows);
  const c10::Device device = padded.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor out = empty_rows(padded, count);
  if (out.numel() == 0) return out;
  check_positions(op, "batch * seqlen", rows);

  const at::Tensor source = row_major(padded), index = row_major(indices);
  const int64_t row_bytes = out.nbytes() / count;
  const auto shares = padding::plan_rows(chip_of(device), count, row_bytes);
  const auto poison = poison_of(out.scalar_type());
  launch(op, device, shares.cores, aclrtlaunch_ragged_gather_rows, address(source), address(index),
         address(out), count, row_bytes, shares.share, poison[0], poison[1], rows,
         index.element_size());
  return out;
}

at::Tensor scatter_rows(const at::Tensor& tokens, const at::Tensor& indices, int64_t rows) {
  const char* op = "pad_input";
  guard_scatter_rows(tokens, indices, rows);
  check_indices_if_asked(op, indices, rows);
  const int64_t count = indices.size(0);
  check_positions(op, "batch * seqlen", rows);
  check_positions(op, "the number of tokens", count);
  const c10::Device device = tokens.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor out = empty_rows(tokens, rows);
  if (out.numel() == 0) return out;

  const Chip chip = chip_of(device);
  const at::Tensor source = row_major(tokens), index = row_major(indices);
  const int64_t row_bytes = out.nbytes() / rows;
  const auto shares = padding::plan_rows(chip, rows, row_bytes);
  const auto survey = grouping::plan_survey(chip, count);
  const auto first_phase = padding::plan_scatter(shares, survey.cores, count, index.element_size());
  const Workspace findings(device,
                           {std::max<int64_t>(shares.cores * kBlockBytes, survey.findings_bytes)});
  if (first_phase == ScatterPhase::kAfterSurvey) {
    launch(op, device, survey.cores, aclrtlaunch_ragged_survey, address(index), findings[0],
           nullptr, nullptr, count, survey.share, rows - 1, 0, rows - 1, 0, index.element_size());
  }
  const auto poison = poison_of(out.scalar_type());
  const auto run = [&](ScatterPhase phase) {
    launch(op, device, shares.cores, aclrtlaunch_ragged_scatter_rows, address(source),
           address(index), findings[0], address(out), count, row_bytes, shares.share, poison[0],
           poison[1], rows, index.element_size(), survey.cores, phase);
  };
  run(first_phase);
  if (first_phase == ScatterPhase::kAttempt) run(ScatterPhase::kRepair);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, library) {
  library.impl("_gather_rows", gather_rows);
  library.impl("_scatter_rows", scatter_rows);
}

}  // namespace ascend_ragged::npu
