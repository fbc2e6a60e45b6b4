// Finds the tokens of a padded batch on an NPU, from lengths or from a mask.
#include "aclrtlaunch_ragged_mask_layout.h"
#include "aclrtlaunch_ragged_unpad.h"
#include "csrc/guards/padding.h"
#include "csrc/npu/runtime/launch.h"
#include "kernels/padding/tiling.h"

namespace ascend_ragged::padding {
namespace {

using Triple = std::tuple<Tensor, Tensor, Tensor>;

constexpr int64_t kTallyBytes = 16;

// `offsets` and `tokens` are given together or not at all.
Triple unpad(const Tensor& ids, const Tensor& lengths, const Tensor* offsets,
             const Tensor* tokens) {
  guards::unpad(ids, lengths, offsets, tokens);
  REQUIRE(ids.numel() <= kMaxPositions);
  npu::Call call("unpad", ids);
  const Tensor& like = offsets ? *offsets : lengths;
  const Tensor packed = call.empty({1, ids.numel()}, at::kLong);
  const Tensor row_offsets = call.empty(like.sizes(), like.scalar_type());
  const Tensor token_offsets = call.empty({1, ids.numel()}, like.scalar_type());
  if (ids.size(0) == 0) return {packed, row_offsets, token_offsets};

  const Shares shares = plan_unpad(call.chip(), ids.size(0), ids.size(1));
  UnpadLaunch args{.ids = call.dense(ids),
                   .lengths = call.dense(lengths),
                   .offsets = offsets ? call.dense(*offsets) : nullptr,
                   .tokens = tokens ? call.dense(*tokens) : nullptr,
                   .tallies = call.workspace(shares.cores * kTallyBytes),
                   .packed = npu::address(packed),
                   .row_offsets = npu::address(row_offsets),
                   .token_offsets = npu::address(token_offsets),
                   .rows = ids.size(0),
                   .share = shares.share,
                   .phase = UnpadPhase::kTallyAndPack};
  args.width = ids.size(1);
  args.id_bytes = ids.element_size();
  args.length_bytes = lengths.element_size();
  args.offset_bytes = like.element_size();
  args.token_bytes = tokens ? tokens->element_size() : 0;
  if (tallies_first(shares, args.rows, args.width)) {
    args.phase = UnpadPhase::kTally;
    call.launch(aclrtlaunch_ragged_unpad, shares.cores, args);
    args.phase = UnpadPhase::kPackFromTallies;
  }
  call.launch(aclrtlaunch_ragged_unpad, shares.cores, args);
  return {packed, row_offsets, token_offsets};
}

std::pair<void*, MaskType> dense_mask(npu::Call& call, const Tensor& mask) {
  const auto type = mask.scalar_type();
  if (type == at::kFloat) return {call.dense(mask), MaskType::kFloat32};
  if (type == at::kHalf || type == at::kBFloat16) return {call.dense(mask), MaskType::kFloat16};
  // The remaining floats and the complex types are rare enough to be converted first.
  if (!at::isIntegralType(type, true)) return dense_mask(call, mask.to(at::kBool));
  const int64_t bytes = mask.element_size();
  if (bytes <= 2) return {call.dense(mask), bytes == 1 ? MaskType::kInt8 : MaskType::kInt16};
  return {call.dense(mask), bytes == 4 ? MaskType::kInt32 : MaskType::kInt64};
}

// Counts a mask that is not empty, and then runs the phase that `args` names.
void walk_mask(npu::Call& call, const Tensor& mask, const OptionalTensor& unused, MaskLaunch args) {
  std::tie(args.mask, args.mask_type) = dense_mask(call, mask);
  if (unused) std::tie(args.unused_mask, args.unused_type) = dense_mask(call, *unused);
  args.rows = mask.size(0);
  args.width = mask.size(1);
  const Shares shares = plan_mask(call.chip(), args.rows, args.width);
  args.cores = shares.cores;
  args.share = shares.share;
  args.tallies = call.workspace(shares.cores * kTallyBytes);
  for (const MaskPhase phase : {MaskPhase::kCount, args.phase}) {
    args.phase = phase;
    call.launch(aclrtlaunch_ragged_mask_layout, phase == MaskPhase::kSizes ? 1 : args.cores, args);
  }
}

Tensor mask_sizes(const Tensor& mask, const OptionalTensor& unused) {
  guards::masks(mask, unused);
  npu::Call call("unpad_input", mask);
  const Tensor sizes = call.empty({2}, at::kLong);
  if (mask.numel() == 0) return sizes.fill_(0);
  walk_mask(call, mask, unused, {.indices = npu::address(sizes), .phase = MaskPhase::kSizes});
  return sizes;
}

Triple mask_layout(const Tensor& mask, const OptionalTensor& unused, int64_t total,
                   int64_t longest) {
  guards::masks(mask, unused, total, longest);
  npu::Call call("unpad_input", mask);
  const Tensor indices = call.empty({total}, at::kLong);
  const Tensor running_lengths = call.empty({mask.size(0) + 1}, at::kInt);
  const Tensor used_lengths = call.empty({mask.size(0)}, at::kInt);
  if (mask.numel() == 0) return {indices, running_lengths.fill_(0), used_lengths.fill_(0)};
  walk_mask(call, mask, unused,
            {.indices = npu::address(indices),
             .running_lengths = npu::address(running_lengths),
             .used_lengths = npu::address(used_lengths),
             .total = total,
             .longest = longest,
             .phase = MaskPhase::kLayout});
  return {indices, running_lengths, used_lengths};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  using T = const Tensor&;
  m.impl("unpad", [](T ids, T offsets, T tokens, T lengths) {
    return unpad(ids, lengths, &offsets, &tokens);
  });
  m.impl("_unpad_by_lengths",
         [](T ids, T lengths) { return unpad(ids, lengths, nullptr, nullptr); });
  m.impl("_mask_sizes", mask_sizes);
  m.impl("_mask_layout", mask_layout);
}

}  // namespace ascend_ragged::padding
