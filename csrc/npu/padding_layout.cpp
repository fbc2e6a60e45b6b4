// Finds the tokens of a padded batch on an NPU, from lengths or from a mask.
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "aclrtlaunch_ragged_mask_layout.h"
#include "aclrtlaunch_ragged_unpad.h"
#include "csrc/npu/launch.h"
#include "csrc/ops/packed.h"
#include "kernels/padding/tiling.h"

namespace ascend_ragged::npu {
namespace {

using padding::MaskPhase;
using padding::MaskType;
using padding::UnpadPhase;
using Triple = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

constexpr int64_t kTallyBytes = 16;

at::Tensor empty_beside(const at::Tensor& other, int64_t size, at::ScalarType type) {
  return at::empty({size}, other.options().dtype(type));
}

// `offsets` and `tokens` are given together or not at all.
Triple run_unpad(const at::Tensor& ids, const at::Tensor& lengths, const at::Tensor* offsets,
                 const at::Tensor* tokens) {
  guard_unpad(ids, lengths, offsets, tokens);
  const int64_t rows = ids.size(0), width = ids.size(1);
  TORCH_CHECK_VALUE(ids.numel() <= padding::kMaxPositions, "unpad: input_ids has shape ",
                    ids.sizes(), ", expected at most ", padding::kMaxPositions,
                    " elements on an NPU");
  if (checks_values()) {
    const at::Tensor host_offsets = offsets ? offsets->cpu().contiguous() : at::Tensor();
    const at::Tensor host_tokens = tokens ? tokens->cpu().contiguous() : at::Tensor();
    check_unpad_values(width, lengths.cpu().contiguous(), offsets ? &host_offsets : nullptr,
                       tokens ? &host_tokens : nullptr);
  }
  const c10::Device device = ids.device();
  const c10::DeviceGuard on_device(device);
  const at::Tensor& like = offsets ? *offsets : lengths;
  const at::Tensor packed = at::empty({1, ids.numel()}, ids.options().dtype(at::kLong));
  const at::Tensor row_offsets = empty_like(like, like.sizes());
  const at::Tensor token_offsets = empty_like(like, {1, ids.numel()});
  if (rows == 0) return {packed, row_offsets, token_offsets};

  const at::Tensor dense_ids = row_major(ids), dense_lengths = row_major(lengths);
  const at::Tensor dense_offsets = offsets ? row_major(*offsets) : dense_lengths;
  const at::Tensor dense_tokens = tokens ? row_major(*tokens) : dense_lengths;
  const auto shares = padding::plan_unpad(chip_of(device), rows, width);
  const Workspace tallies(device, {shares.cores * kTallyBytes});
  const auto run = [&](UnpadPhase phase) {
    launch("unpad", device, shares.cores, aclrtlaunch_ragged_unpad, address(dense_ids),
           address(dense_lengths), address(dense_offsets), address(dense_tokens), tallies[0],
           address(packed), address(row_offsets), address(token_offsets), rows, shares.share, width,
           ids.element_size(), lengths.element_size(), like.element_size(),
           tokens ? tokens->element_size() : 0, phase);
  };
  if (padding::tallies_first(shares, rows, width)) {
    run(UnpadPhase::kTally);
    run(UnpadPhase::kPackFromTallies);
  } else {
    run(UnpadPhase::kTallyAndPack);
  }
  return {packed, row_offsets, token_offsets};
}

Triple unpad(const at::Tensor& ids, const at::Tensor& offsets, const at::Tensor& tokens,
             const at::Tensor& lengths) {
  return run_unpad(ids, lengths, &offsets, &tokens);
}

Triple unpad_by_lengths(const at::Tensor& ids, const at::Tensor& lengths) {
  return run_unpad(ids, lengths, nullptr, nullptr);
}

struct DenseMask {
  at::Tensor values;
  MaskType type;
};

DenseMask dense_mask(const at::Tensor& mask) {
  const auto type = mask.scalar_type();
  if (type == at::kFloat) return {row_major(mask), MaskType::kFloat32};
  if (type == at::kHalf || type == at::kBFloat16) return {row_major(mask), MaskType::kFloat16};
  // The remaining floats and the complex types are rare enough to be converted first.
  const at::Tensor values = row_major(at::isIntegralType(type, true) ? mask : mask.to(at::kBool));
  const int64_t bytes = values.element_size();
  if (bytes <= 2) return {values, bytes == 1 ? MaskType::kInt8 : MaskType::kInt16};
  return {values, bytes == 4 ? MaskType::kInt32 : MaskType::kInt64};
}

// Counts a mask that is not empty, and then runs the phase `last`.
void walk_mask(const at::Tensor& mask, const std::optional<at::Tensor>& unused, MaskPhase last,
               void* indices, void* running_lengths, void* used_lengths, int64_t total,
               int64_t longest) {
  const DenseMask first = dense_mask(mask);
  const DenseMask second = unused ? dense_mask(*unused) : DenseMask{mask, MaskType::kAbsent};
  const auto shares = padding::plan_mask(chip_of(mask.device()), mask.size(0), mask.size(1));
  const Workspace tallies(mask.device(), {shares.cores * kTallyBytes});
  for (const MaskPhase phase : {MaskPhase::kCount, last}) {
    launch("unpad_input", mask.device(), phase == MaskPhase::kSizes ? 1 : shares.cores,
           aclrtlaunch_ragged_mask_layout, address(first.values), address(second.values),
           tallies[0], indices, running_lengths, used_lengths, mask.size(0), mask.size(1),
           shares.share, total, longest, shares.cores, first.type, second.type, phase);
  }
}

at::Tensor mask_sizes(const at::Tensor& mask, const std::optional<at::Tensor>& unused) {
  guard_mask_sizes(mask, unused);
  const c10::DeviceGuard on_device(mask.device());
  at::Tensor sizes = empty_beside(mask, 2, at::kLong);
  if (mask.numel() == 0) return sizes.fill_(0);
  walk_mask(mask, unused, MaskPhase::kSizes, address(sizes), nullptr, nullptr, 0, 0);
  return sizes;
}

Triple mask_layout(const at::Tensor& mask, const std::optional<at::Tensor>& unused, int64_t total,
                   int64_t longest) {
  guard_mask_layout(mask, unused, total, longest);
  if (checks_values()) {
    const at::Tensor sizes = mask_sizes(mask, unused).cpu();
    const int64_t* found = sizes.const_data_ptr<int64_t>();
    check_mask_sizes(total, longest, found[0], found[1]);
  }
  const c10::DeviceGuard on_device(mask.device());
  const at::Tensor indices = empty_beside(mask, total, at::kLong);
  const at::Tensor running_lengths = empty_beside(mask, mask.size(0) + 1, at::kInt);
  const at::Tensor used_lengths = empty_beside(mask, mask.size(0), at::kInt);
  if (mask.numel() == 0) return {indices, running_lengths.fill_(0), used_lengths.fill_(0)};
  walk_mask(mask, unused, MaskPhase::kLayout, address(indices), address(running_lengths),
            address(used_lengths), total, longest);
  return {indices, running_lengths, used_lengths};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, library) {
  library.impl("unpad", unpad);
  library.impl("_unpad_by_lengths", unpad_by_lengths);
  library.impl("_mask_sizes", mask_sizes);
  library.impl("_mask_layout", mask_layout);
}

}  // namespace ascend_ragged::npu
