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

namespace {

constexpr int kDevices = 2;
constexpr int64_t kVectorCores[kDevices] = {8, 3};  // Unequal, to show which device was asked.
constexpr int kNoContext = 107002, kInvalidParameter = 100000;

struct Launch {
  int64_t device, stream, blocks;
};

thread_local int current_device = -1;
std::atomic<int> contexts[kDevices];  // Whether each has been started.
std::mutex mutex;
std::condition_variable released;
bool holding_copies = false;
std::vector<Launch> launches;

int make_handle(void** handle) {
  *handle = new char;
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

void* stand_in_begin_launch(const char* launcher, uint32_t blocks, void* stream) {
  static void* kernels = dlopen("libkernels.so", RTLD_NOW);
  const std::lock_guard lock(mutex);
  launches.push_back({current_device, reinterpret_cast<int64_t>(stream), blocks});
  return dlsym(kernels, launcher);
}

uint32_t stand_in_end_launch(uint32_t status) {
  if (status != 0) std::fprintf(stderr, "%s\n", npu_model_last_error());
  return status;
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

int aclGetDeviceCapability(uint32_t device, int what, int64_t* value) {
  constexpr int kVectorCoreCount = 1;
  *value = what == kVectorCoreCount ? kVectorCores[device] : 1;
  return 0;
}

int aclrtGetDeviceInfo(uint32_t, int what, int64_t* value) {
  constexpr int kUbPerVectorCore = 204;
  if (what != kUbPerVectorCore) return kInvalidParameter;
  *value = 192 * 1024;  // More than the model lets a kernel use.
  return 0;
}

// Streams and events

int aclrtCreateStream(void** stream) { return make_handle(stream); }
int aclrtCreateStreamWithConfig(void** stream, uint32_t, uint32_t) { return make_handle(stream); }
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
  std::memmove(to, from, bytes);
  npu_model_mark_written(to, bytes);
  return 0;
}

int aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes, int kind, void*) {
  std::unique_lock lock(mutex);
  // The limit turns a host that waits for the queue into a failed test instead of a hung one.
  released.wait_for(lock, std::chrono::seconds(20), [] { return !holding_copies; });
  return aclrtMemcpy(to, room, from, bytes, kind);
}
}
