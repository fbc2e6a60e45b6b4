// Device memory as the host sees it.
#include <cstdlib>
#include <map>

#include "gm.h"
#include "ub.h"

namespace npu_model {
namespace {

constexpr size_t kAlignment = 512;

// Never destroyed: tensors can outlive this library's static objects.
auto& allocations = *new std::map<uintptr_t, Allocation>;

}  // namespace

std::mutex& device_mutex() {
  static auto& mutex = *new std::mutex;
  return mutex;
}

Allocation* find_allocation(uintptr_t address) {
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return nullptr;
  auto& [start, allocation] = *--next;
  return address <= start + allocation.bytes ? &allocation : nullptr;
}

}  // namespace npu_model

using namespace npu_model;

void* npu_model_allocate(size_t bytes) {
  // At least one spare byte, so that an end pointer never names the next allocation.
  auto* data =
      static_cast<uint8_t*>(std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment));
  if (!data) return nullptr;
  prefer_huge_pages(data, bytes);
  poison(data, bytes);
  std::lock_guard lock(device_mutex());
  allocations[reinterpret_cast<uintptr_t>(data)] = {
      data, static_cast<int64_t>(bytes), large_vector<uint8_t>(bytes, 1), {}, {}};
  return data;
}

void npu_model_free(void* data) {
  std::lock_guard lock(device_mutex());
  allocations.erase(reinterpret_cast<uintptr_t>(data));
  std::free(data);
}

void npu_model_mark_written(const void* data, size_t bytes) {
  std::lock_guard lock(device_mutex());
  Allocation* allocation = find_allocation(reinterpret_cast<uintptr_t>(data));
  if (!allocation || allocation->unwritten.empty()) return;
  const int64_t offset = static_cast<const uint8_t*>(data) - allocation->data;
  const int64_t length = std::min<int64_t>(bytes, allocation->bytes - offset);
  if (length == allocation->bytes) {
    allocation->unwritten = std::vector<uint8_t>();
  } else {
    std::fill_n(allocation->unwritten.begin() + offset, length, 0);
  }
}
