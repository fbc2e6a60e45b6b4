// The stand-in runtime's streams: their shares of the cores, and their capture into graphs.
#include "streams.h"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

namespace {

constexpr int kVectorCore = 1, kRelaxedMode = 2;

struct Graph {
  std::vector<std::function<int()>> work;
  bool spoiled = false;
};

struct Stream {
  int device = 0;
  uint32_t core_limit = 0;  // 0 leaves it to the device.
};

// Unequal, to show which device was asked.
constexpr uint32_t kVectorCores[kDevices] = {8, 3};
std::atomic<uint32_t> device_core_limits[kDevices];

std::mutex mutex;
void* captured_stream = nullptr;
Graph* captured_graph = nullptr;
thread_local int capture_mode = 0;

bool spoil_capture() {
  captured_graph->spoiled = true;
  return true;
}

}  // namespace

int submit(void* stream, std::function<int()> work) {
  std::unique_lock lock(mutex);
  if (captured_graph && stream == captured_stream) {
    captured_graph->work.push_back(std::move(work));
    return 0;
  }
  lock.unlock();
  return work();
}

bool breaks_a_capture() {
  const std::lock_guard lock(mutex);
  return captured_graph && capture_mode != kRelaxedMode && spoil_capture();
}

extern "C" {

int aclrtCreateStream(Stream** stream) { return aclrtGetDevice(&(*stream = new Stream)->device); }
int aclrtCreateStreamWithConfig(Stream** stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

int aclrtSynchronizeStream(void* stream) {
  const std::lock_guard lock(mutex);
  return captured_graph && stream == captured_stream && spoil_capture() ? kNotDuringCapture : 0;
}
int aclrtSynchronizeStreamWithTimeout(void* stream, int) { return aclrtSynchronizeStream(stream); }

// Cores

int aclGetDeviceCapability(uint32_t device, int what, int64_t* value) {
  *value = what == kVectorCore ? kVectorCores[device] : 1;
  return 0;
}

int aclrtSetDeviceResLimit(int device, int what, uint32_t value) {
  if (what == kVectorCore) device_core_limits[device] = value;
  return 0;
}

int aclrtSetStreamResLimit(Stream* stream, int what, uint32_t value) {
  if (what == kVectorCore) stream->core_limit = value;
  return 0;
}

int aclrtGetStreamResLimit(Stream* stream, int what, uint32_t* value) {
  if (what != kVectorCore) return kInvalidParameter;
  *value = stream->core_limit ? stream->core_limit : device_core_limits[stream->device].load();
  if (*value == 0) *value = kVectorCores[stream->device];
  return 0;
}

// Graphs

int aclmdlRICaptureThreadExchangeMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int aclmdlRICaptureBegin(void* stream, int) {
  const std::lock_guard lock(mutex);
  captured_stream = stream;
  captured_graph = new Graph;
  return 0;
}

int aclmdlRICaptureGetInfo(void* stream, int* active, Graph** graph) {
  const std::lock_guard lock(mutex);
  *active = captured_graph && stream == captured_stream;
  if (graph) *graph = *active ? captured_graph : nullptr;
  return 0;
}

int aclmdlRICaptureEnd(void*, Graph** graph) {
  const std::lock_guard lock(mutex);
  *graph = std::exchange(captured_graph, nullptr);
  return (*graph)->spoiled ? kNotDuringCapture : 0;
}

int aclmdlRIExecuteAsync(Graph* graph, void*) {
  for (const auto& work : graph->work) {
    if (const int status = work()) return status;
  }
  return 0;
}

int aclmdlRIDestroy(Graph* graph) {
  delete graph;
  return 0;
}
}
