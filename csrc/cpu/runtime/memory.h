// Outputs and scratch memory.
#pragma once

#include <ATen/core/Tensor.h>

namespace ascend_ragged::cpu {

// An uninitialised row-major tensor.
at::Tensor allocate_output(at::IntArrayRef sizes, at::ScalarType type);

// The tensor itself if it is row-major, or else a copy.
inline at::Tensor contiguous(const at::Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  return allocate_output(tensor.sizes(), tensor.scalar_type()).copy_(tensor);
}

// Uninitialised memory, aligned to a cache line.
c10::DataPtr allocate_bytes(int64_t bytes);

template <typename T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : memory_(allocate_bytes(count * sizeof(T))) {}
  T* data() const { return static_cast<T*>(memory_.get()); }

 private:
  c10::DataPtr memory_;
};

}  // namespace ascend_ragged::cpu
