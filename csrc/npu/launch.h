// What the NPU operators share between their guards and their kernels.
#pragma once

#include "csrc/npu/runtime.h"
#include "csrc/ops/checks.h"

namespace ascend_ragged::npu {

// Raises for float64, which the chip lacks.
FloatType float_type_of(const char* op, Argument argument);

at::Tensor empty_like(const at::Tensor& like, at::IntArrayRef sizes);

// Device memory for the kernels of one call. The allocator reuses freed memory in stream order, so
// it may be dropped as soon as they are queued.
class Workspace {
 public:
  Workspace(c10::Device device, std::initializer_list<int64_t> part_bytes);
  void* operator[](size_t part) const { return base_ + offsets_[part]; }

 private:
  at::Tensor memory_;
  char* base_;
  c10::SmallVector<int64_t, 8> offsets_;
};

// Kernels take plain pointers, for their inputs too.
inline void* address(const at::Tensor& tensor) {
  return const_cast<void*>(tensor.const_data_ptr());
}

// Queues a kernel through the launcher that CANN generates for it.
template <typename... Parameters, typename... Values>
void launch(const char* op, c10::Device device, int64_t cores,
            uint32_t (*launcher)(uint32_t, void*, Parameters...), Values... values) {
  enqueue(op, device, [=](void* stream) {
    return static_cast<int>(
        launcher(static_cast<uint32_t>(cores), stream, static_cast<Parameters>(values)...));
  });
}

}  // namespace ascend_ragged::npu
