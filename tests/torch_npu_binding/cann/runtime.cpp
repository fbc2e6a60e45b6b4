// Stands in for the Ascend runtime: two devices whose memory and kernels are the host model's.
// Work is done as it arrives, so all asynchrony comes from torch_npu's own task queue.
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "model/host.h"
#include "streams.h"

namespace {

struct Launch {
  int64_t device, stream, blocks;
};

thread_local int current_device = -1;
std::atomic<int> contexts[kDevices];  // Whether each has been started.
std::mutex mutex;
std::condition_variable released;
bool holding_copies = false;
std::vector<Launch> launches;
std::atomic<int64_t> launcher_allocations;

int make_handle(void** handle) {
  *handle = new char;
  return 0;
}

int copy(void* to, const void* from, size_t bytes) {
  std::memmove(to, from, bytes);
  npu_model_mark_written(to, bytes);
  return 0;
}

}  // namespace

extern "C" {

// For the tests and the generated launchers.

void stand_in_hold_copies(bool hold) {
  const std::lock_guard lock(mutex);
  holding_copies = hold;
  released.notify_all();
}

bool stand_in_take_launch(Launch* launch) {
  const std::lock_guard lock(mutex);
  if (launches.empty()) return false;
  *launch = launches.front();
  launches.erase(launches.begin());
  return true;
}

int64_t stand_in_launcher_allocations() { return launcher_allocations; }

// `call` gives the kernel's arguments to the host model's launcher of that name.
uint32_t stand_in_launch(const char* launcher, uint32_t blocks, void* stream,
                         std::function<uint32_t(void* model_launcher)> call) {
  static void* kernels = dlopen("libkernels.so", RTLD_NOW);
  return submit(stream, [=] {
    std::unique_lock lock(mutex);
    launches.push_back({current_device, reinterpret_cast<int64_t>(stream), blocks});
    lock.unlock();
    const uint32_t status = call(dlsym(kernels, launcher));
    if (status != 0) std::fprintf(stderr, "%s\n", npu_model_last_error());
    return status;
  });
}

uint32_t AllocAscendMemDevice(void** data, uint64_t bytes) {
  ++launcher_allocations;
  *data = npu_model_allocate(bytes);
  return 0;
}

uint32_t FreeAscendMemDevice(void* data) {
  npu_model_free(data);
  return 0;
}

// Devices

const char* aclrtGetSocName() {
  const char* chip = std::getenv("STAND_IN_CHIP");
  return chip ? chip : "Ascend910B1";
}

// From CANN 8.3 on, torch_npu starts a device only when it has work for it.
int aclsysGetVersionStr(const char*, char* version) {
  std::strcpy(version, CANN_VERSION);
  return 0;
}

int aclsysGetCANNVersion(int, char* version) { return aclsysGetVersionStr("", version); }

const char* aclGetRecentErrMsg() { return ""; }

int aclrtGetDeviceCount(uint32_t* count) {
  *count = kDevices;
  return 0;
}

int aclrtSetDevice(int device) {
  if (device < 0 || device >= kDevices) return kInvalidParameter;
  current_device = device;
  contexts[device] = 1;
  return 0;
}

int aclrtGetDevice(int* device) {
  if (current_device < 0) return kNoContext;
  *device = current_device;
  return 0;
}

int aclrtGetCurrentContext(void** context) {
  if (current_device < 0) return kNoContext;
  *context = &contexts[current_device];
  return 0;
}

int aclrtSetCurrentContext(std::atomic<int>* context) { return aclrtSetDevice(context - contexts); }

int aclrtGetPrimaryCtxState(int device, uint32_t*, int* started) {
  *started = contexts[device];
  return 0;
}

int aclrtSetDeviceSatMode(int mode) {
  constexpr int kSaturation = 0;
  npu_model_saturate_casts(mode == kSaturation);
  return 0;
}

// Events

int aclrtCreateEventWithFlag(void** event, uint32_t) { return make_handle(event); }
int aclrtCreateEventExWithFlag(void** event, uint32_t) { return make_handle(event); }

int aclrtQueryEventStatus(void*, int* complete) {
  *complete = 1;
  return 0;
}

// Memory

int aclrtGetMemInfo(int, size_t* free, size_t* total) {
  *free = *total = size_t{8} << 30;
  return 0;
}

int aclrtMalloc(void** data, size_t bytes, int) {
  *data = npu_model_allocate(bytes);
  return 0;
}

int aclrtMallocAlign32(void** data, size_t bytes, int) { return aclrtMalloc(data, bytes, 0); }

int aclrtFree(void* data) {
  npu_model_free(data);
  return 0;
}

int aclrtMallocHost(void** data, size_t bytes) {
  *data = std::malloc(bytes);
  return 0;
}

int aclrtFreeHost(void* data) {
  std::free(data);
  return 0;
}

int aclrtMemcpy(void* to, size_t, const void* from, size_t bytes, int) {
  return breaks_a_capture() ? kNotDuringCapture : copy(to, from, bytes);
}

int aclrtMemcpyAsync(void* to, size_t, const void* from, size_t bytes, int, void* stream) {
  return submit(stream, [=] {
    std::unique_lock lock(mutex);
    // The limit turns a host that waits for the queue into a failed test instead of a hung one.
    released.wait_for(lock, std::chrono::seconds(20), [] { return !holding_copies; });
    return copy(to, from, bytes);
  });
}
}
