// Picks rows out of a padded tensor on an NPU, and puts them back.
#include <ATen/ops/full.h>

#include <array>
#include <cstring>
#include <limits>

#include "aclrtlaunch_ragged_gather_rows.h"
#include "aclrtlaunch_ragged_scatter_rows.h"
#include "csrc/guards/padding.h"
#include "csrc/npu/grouping/grouping.h"
#include "kernels/padding/tiling.h"

namespace ascend_ragged::padding {
namespace {

// Sixteen bytes of NaN, of -1 for integers, or of true.
std::array<int64_t, 2> poison_of(at::ScalarType type) {
  constexpr int64_t kAllTrue = 0x0101010101010101;
  if (type == at::kBool) return {kAllTrue, kAllTrue};
  std::array<int64_t, 2> bits{-1, -1};
  // With every bit set, a number is already NaN in all of the IEEE formats.
  if (at::isComplexType(type) || at::isFloat8Type(type)) {
    const Tensor nans = at::full({16}, std::numeric_limits<float>::quiet_NaN(),
                                 at::device(at::kCPU).dtype(at::kFloat))
                            .to(type);
    std::memcpy(bits.data(), nans.const_data_ptr(), sizeof(bits));
  }
  return bits;
}

// Returns the launch and its number of cores. `out` is one of the first two tensors.
std::pair<RowsLaunch, int64_t> describe(npu::Call& call, const Tensor& padded, const Tensor& tokens,
                                        const Tensor& indices, const Tensor& out) {
  const int64_t row_bytes = out.nbytes() / out.size(0);
  const Shares shares = plan_rows(call.chip(), out.size(0), row_bytes);
  const auto [poison_low, poison_high] = poison_of(out.scalar_type());
  return {{.padded = call.dense(padded),
           .tokens = call.dense(tokens),
           .indices = call.dense(indices),
           .count = indices.numel(),
           .row_bytes = row_bytes,
           .share = shares.share,
           .poison_low = poison_low,
           .poison_high = poison_high,
           .rows = static_cast<int32_t>(padded.size(0)),
           .index_bytes = static_cast<int32_t>(indices.element_size())},
          shares.cores};
}

Tensor gather_rows(const Tensor& padded, const Tensor& indices) {
  guards::gather_rows(padded, indices);
  npu::Call call("unpad_input", padded);
  const Tensor tokens = call.empty(with_rows(padded, indices.numel()), padded.scalar_type());
  if (tokens.numel() == 0) return tokens;
  REQUIRE(padded.size(0) <= kMaxPositions);
  const auto [args, cores] = describe(call, padded, tokens, indices, tokens);
  call.launch(aclrtlaunch_ragged_gather_rows, cores, args);
  return tokens;
}

Tensor scatter_rows(const Tensor& tokens, const Tensor& indices, int64_t rows) {
  guards::scatter_rows(tokens, indices, rows);
  REQUIRE(rows <= kMaxPositions && indices.numel() <= kMaxPositions);
  npu::Call call("pad_input", tokens);
  const Tensor padded = call.empty(with_rows(tokens, rows), tokens.scalar_type());
  if (padded.numel() == 0) return padded;
  auto [args, cores] = describe(call, padded, tokens, indices, padded);
  if (!has_few_indices(args))
    args.findings = grouping::survey(call, indices, rows - 1, 0, rows - 1);
  call.launch(aclrtlaunch_ragged_scatter_rows, cores, args);
  return padded;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("_gather_rows", gather_rows);
  m.impl("_scatter_rows", scatter_rows);
}

}  // namespace ascend_ragged::padding
