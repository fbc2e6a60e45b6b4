// All that the NPU operators need from torch_npu and the Ascend runtime.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>

#include "kernels/common/chip.h"

namespace ascend_ragged::npu {

Chip chip_of(c10::Device device);

// The tensor's values in dense row-major memory: the tensor itself where that already holds.
at::Tensor row_major(const at::Tensor& tensor);

// Runs `task` after all that is queued on the device's current stream, without waiting for it. The
// task may run later on another thread, so it must hold plain values only and call nothing of ATen.
// It returns the runtime's status, 0 for success.
void enqueue(const char* name, c10::Device device, std::function<int(void* stream)> task);

}  // namespace ascend_ragged::npu
