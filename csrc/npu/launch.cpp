#include "csrc/npu/launch.h"

#include <ATen/ops/empty.h>

#include "kernels/common/planning.h"

namespace ascend_ragged::npu {

FloatType float_type_of(const char* op, Argument argument) {
  const auto type = argument.tensor.scalar_type();
  TORCH_CHECK_TYPE(type != at::kDouble, op, ": ", argument.name,
                   " has dtype float64, expected float32, float16 or bfloat16 on an NPU");
  if (type == at::kFloat) return FloatType::kFloat32;
  return type == at::kHalf ? FloatType::kFloat16 : FloatType::kBFloat16;
}

at::Tensor empty_like(const at::Tensor& like, at::IntArrayRef sizes) {
  return at::empty(sizes, like.options());
}

Workspace::Workspace(c10::Device device, std::initializer_list<int64_t> part_bytes) {
  constexpr int64_t kCacheLine = 512;
  int64_t total = 0;
  for (const int64_t bytes : part_bytes) {
    offsets_.push_back(total);
    total += planning::round_up(bytes, kCacheLine);
  }
  memory_ = at::empty({total}, at::device(device).dtype(at::kByte));
  base_ = static_cast<char*>(memory_.data_ptr());
}

}  // namespace ascend_ragged::npu
