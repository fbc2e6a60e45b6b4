// What the NPU operators share between their guards and their kernels.
#pragma once

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "csrc/guards/require.h"
#include "csrc/npu/runtime/runtime.h"

namespace ascend_ragged::npu {

// Kernels take plain pointers, for their inputs too. An undefined tensor gives null.
inline void* address(const Tensor& tensor) {
  return tensor.defined() ? const_cast<void*>(tensor.const_data_ptr()) : nullptr;
}

inline FloatType float_type(at::ScalarType type) {
  REQUIRE(type == at::kFloat || type == at::kHalf || type == at::kBFloat16);
  if (type == at::kFloat) return FloatType::kFloat32;
  return type == at::kHalf ? FloatType::kFloat16 : FloatType::kBFloat16;
}

// One call of an operator, on the device of its tensors.
class Call {
 public:
  Call(const char* op, const Tensor& first) : op_(op), device_(first.device()), guard_(device_) {}

  Chip chip() const { return chip_of(device_); }

  Tensor empty(at::IntArrayRef sizes, at::ScalarType type) const {
    return at::empty(sizes, at::device(device_).dtype(type));
  }

  // The next two give memory that lasts for the call. That is enough, since the allocator reuses
  // freed memory in the order of the stream.
  void* dense(const Tensor& tensor) { return address(kept_.emplace_back(row_major(tensor))); }
  void* workspace(int64_t bytes) { return dense(empty({bytes}, at::kByte)); }

  // Queues a kernel through the launcher that CANN generates for it, unless it needs no cores.
  template <typename Launcher, typename Launch>
  void launch(Launcher launcher, int64_t cores, const Launch& args) const {
    if (cores == 0) return;
    enqueue(op_, device_, [=](void* stream) { return args.pass_to(launcher, cores, stream); });
  }

 private:
  const char* op_;
  c10::Device device_;
  c10::DeviceGuard guard_;
  c10::SmallVector<Tensor, 8> kept_;
};

}  // namespace ascend_ragged::npu
