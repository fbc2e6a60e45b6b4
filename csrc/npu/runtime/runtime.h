// All that the NPU operators need from torch_npu and the Ascend runtime.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>

// What Ascend C would define, for the headers that the host shares with the kernels.
#define __aicore__
#define GM_ADDR void*
#include "kernels/common/planning.h"

namespace ascend_ragged::npu {

// The cores are those that the device's current stream may use.
Chip chip_of(c10::Device device);

// The tensor's values in dense row-major memory: the tensor itself where that already holds.
at::Tensor row_major(const at::Tensor& tensor);

// Runs `task` after all that is queued on the device's current stream, without waiting for it. The
// task may run later on another thread, so it must hold plain values only and call nothing of ATen.
// It returns the runtime's status, 0 for success.
void enqueue(const char* name, c10::Device device, std::function<int(void* stream)> task);

// Keeps pinned memory that a queued copy reads valid for as long as that copy may be replayed.
void keep_for_replay(const at::Tensor& pinned);

// Runs `task` on a copy of `data` in device memory, waits for it, and copies the memory back. It
// has a stream and memory of its own, so it does not disturb queued work or a graph's capture.
void run_aside(c10::Device device, void* data, size_t bytes,
               const std::function<int(void* stream, void* memory)>& task);

}  // namespace ascend_ragged::npu
