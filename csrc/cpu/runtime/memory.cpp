#include "csrc/cpu/runtime/memory.h"

#include <ATen/EmptyTensor.h>

#include "csrc/cpu/runtime/block_pool.h"

namespace ascend_ragged::cpu {

at::Tensor allocate_output(at::IntArrayRef sizes, at::ScalarType type) {
  const size_t bytes = at::detail::computeStorageNbytesContiguous(sizes, c10::elementSize(type));
  return at::detail::empty_generic(sizes, allocator_for(bytes),
                                   c10::DispatchKeySet(c10::DispatchKey::CPU), type, std::nullopt);
}

c10::DataPtr allocate_bytes(int64_t bytes) { return allocator_for(bytes)->allocate(bytes); }

}  // namespace ascend_ragged::cpu
