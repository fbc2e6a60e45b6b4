// csrc/npu/runtime.h on the host model, where a task has finished by the time it is queued.
#include "csrc/npu/runtime.h"
#include "model/host.h"

namespace ascend_ragged::npu {

Chip chip_of(c10::Device) { return {npu_model_cores(), kNpuModelUbBytes}; }

at::Tensor row_major(const at::Tensor& tensor) { return tensor.contiguous(); }

void enqueue(const char* name, c10::Device, std::function<int(void* stream)> task) {
  TORCH_CHECK(task(nullptr) == 0, name, ": ", npu_model_last_error());
}

}  // namespace ascend_ragged::npu
