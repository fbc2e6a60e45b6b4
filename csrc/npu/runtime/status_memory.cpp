// CANN's launchers allocate and free 8 bytes of device memory in every launch, for an overflow
// status that nothing reads. kernels/CMakeLists.txt links these two functions in place of the ones
// that they call, so that one buffer for each device serves all launches.
#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>

extern "C" {
int aclrtGetDevice(int32_t* device);
uint32_t __real_AllocAscendMemDevice(void** memory, uint64_t bytes);
uint32_t __real_FreeAscendMemDevice(void* memory);
}

namespace {

constexpr uint64_t kStatusBytes = 8;

// Never destroyed, since torch_npu's queue may still launch while the process exits.
auto& mutex = *new std::mutex;
auto& status_of_device = *new std::map<int32_t, void*>;

}  // namespace

extern "C" uint32_t __wrap_AllocAscendMemDevice(void** memory, uint64_t bytes) {
  if (bytes != kStatusBytes) return __real_AllocAscendMemDevice(memory, bytes);
  int32_t device = 0;
  if (const int error = aclrtGetDevice(&device)) return error;
  const std::lock_guard lock(mutex);
  void*& status = status_of_device[device];
  const uint32_t error = status ? 0 : __real_AllocAscendMemDevice(&status, bytes);
  *memory = status;
  return error;
}

extern "C" uint32_t __wrap_FreeAscendMemDevice(void* memory) {
  const std::lock_guard lock(mutex);
  const bool is_status = std::any_of(status_of_device.begin(), status_of_device.end(),
                                     [&](const auto& entry) { return entry.second == memory; });
  return is_status ? 0 : __real_FreeAscendMemDevice(memory);
}
