#include "csrc/cpu/memory.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

namespace ascend_ragged::cpu {
namespace {

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const auto address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (address + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (address + bytes) / kHugePage * kHugePage;
  // Only a hint: where it is refused, small pages do.
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace

at::Tensor allocate_output(at::IntArrayRef sizes, at::ScalarType type) {
  at::Tensor output = at::detail::empty_cpu(sizes, type);
  prefer_huge_pages(output.mutable_data_ptr(), output.nbytes());
  return output;
}

c10::DataPtr allocate_bytes(int64_t bytes) {
  c10::DataPtr memory = c10::GetCPUAllocator()->allocate(bytes);
  prefer_huge_pages(memory.get(), bytes);
  return memory;
}

}  // namespace ascend_ragged::cpu
