// csrc/npu/runtime/runtime.h on the host model, where a task has finished by the time it is queued.
#include <cstring>
#include <memory>

#include "csrc/npu/runtime/runtime.h"
#include "model/host.h"

namespace ascend_ragged::npu {

Chip chip_of(c10::Device) {
  return {npu_model_cores(), npu_model_is_950() ? kUbBytesOf950 : kUbBytesOfA2};
}

at::Tensor row_major(const at::Tensor& tensor) { return tensor.contiguous(); }

void enqueue(const char* name, c10::Device, std::function<int(void* stream)> task) {
  TORCH_CHECK(task(nullptr) == 0, name, ": ", npu_model_last_error());
}

void keep_for_replay(const at::Tensor&) {}

void run_aside(c10::Device, void* data, size_t bytes,
               const std::function<int(void* stream, void* memory)>& task) {
  const std::unique_ptr<void, void (*)(void*)> memory(npu_model_allocate(bytes), npu_model_free);
  std::memcpy(memory.get(), data, bytes);
  npu_model_mark_written(memory.get(), bytes);
  TORCH_CHECK(task(nullptr, memory.get()) == 0, npu_model_last_error());
  std::memcpy(data, memory.get(), bytes);
}

}  // namespace ascend_ragged::npu
