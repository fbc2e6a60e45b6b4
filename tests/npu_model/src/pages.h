// Large arrays are touched at random, so on small pages their faults and TLB misses dominate.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace npu_model {

inline void prefer_huge_pages(void* data, size_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(data) + kHugePage - 1) & -kHugePage;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(data) + bytes) & -kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

template <typename T>
std::vector<T> large_vector(size_t count, T value = {}) {
  std::vector<T> values;
  values.reserve(count);
  prefer_huge_pages(values.data(), count * sizeof(T));
  values.assign(count, value);
  return values;
}

}  // namespace npu_model
