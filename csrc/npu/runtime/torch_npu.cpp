// csrc/npu/runtime/runtime.h on torch_npu. The Ascend runtime's headers come through NPUStream.h,
// because their place differs between releases.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>
#include <torch_npu/csrc/core/npu/NPUFormat.h>
#include <torch_npu/csrc/core/npu/NPUGraphsUtils.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include <string_view>

#include "csrc/npu/runtime/runtime.h"

// CANN has this, but the copy of its headers in torch_npu 2.7.1 does not.
extern "C" aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode);

namespace ascend_ragged::npu {
namespace {

void check(const char* call, int status) {
  TORCH_CHECK(status == ACL_SUCCESS, "ascend_ragged: ", call, " returned the error ", status);
}

aclrtStream current_stream(c10::Device device) {
  // Without `false` this would wait for the queue to drain: for ever, if asked from inside a task.
  return c10_npu::getCurrentNPUStream(device.index()).stream(false);
}

// These differ only in what they call the dimensions. The others tile or pad the memory, although
// their tensors claim to be contiguous.
bool is_base_format(int64_t format) {
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
         format == ACL_FORMAT_NCDHW;
}

}  // namespace

Chip chip_of(c10::Device device) {
  // Asked in every call, because torch.npu.set_stream_limit and set_device_limit can change it.
  uint32_t cores = 0;
  check("aclrtGetStreamResLimit",
        aclrtGetStreamResLimit(current_stream(device), ACL_RT_DEV_RES_VECTOR_CORE, &cores));
  TORCH_CHECK(cores > 0, "ascend_ragged: the current stream of ", device,
              " may use 0 vector cores, expected at least one");
  static const bool is_950 = std::string_view(aclrtGetSocName()).substr(0, 9) == "Ascend950";
  return {cores, is_950 ? kUbBytesOf950 : kUbBytesOfA2};
}

at::Tensor row_major(const at::Tensor& tensor) {
  if (is_base_format(at_npu::native::get_npu_format(tensor))) return tensor.contiguous();
  return at_npu::native::npu_format_cast(tensor, ACL_FORMAT_ND).contiguous();
}

void enqueue(const char* name, c10::Device device, std::function<int(void* stream)> task) {
  const c10::DeviceGuard on_device(device);  // RunOpApi uses the current device's queue.
  const aclrtStream stream = current_stream(device);
  at_npu::native::OpCommand::RunOpApi(name,
                                      [task = std::move(task), stream] { return task(stream); });
}

// _core/upload.py knows which versions of torch_npu need help with that.
void keep_for_replay(const at::Tensor& pinned) {
  if (c10_npu::currentStreamCaptureStatusMayInitCtx() == c10_npu::CaptureStatus::None) return;
  c10::Dispatcher::singleton()
      .findSchemaOrThrow("ascend_ragged_native::keep_for_replay", "")
      .typed<void(const at::Tensor&)>()
      .call(pinned);
}

void run_aside(c10::Device device, void* data, size_t bytes,
               const std::function<int(void* stream, void* memory)>& task) {
  const c10::DeviceGuard on_device(device);
  check("aclrtSetDevice", c10_npu::SetDevice(device.index()));  // The guard alone starts nothing.

  // During any capture, only a thread in the relaxed mode may make blocking copies.
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  check("aclmdlRICaptureThreadExchangeMode", aclmdlRICaptureThreadExchangeMode(&mode));
  const auto restore_mode = c10::make_scope_exit([&] { aclmdlRICaptureThreadExchangeMode(&mode); });

  void* memory = nullptr;
  check("aclrtMalloc", aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  const auto free_memory = c10::make_scope_exit([&] { aclrtFree(memory); });
  aclrtStream stream = nullptr;
  check("aclrtCreateStream", aclrtCreateStream(&stream));
  const auto destroy_stream = c10::make_scope_exit([&] { aclrtDestroyStream(stream); });

  check("aclrtMemcpy", aclrtMemcpy(memory, bytes, data, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  check("the launch", task(stream, memory));
  check("aclrtSynchronizeStream", aclrtSynchronizeStream(stream));
  check("aclrtMemcpy", aclrtMemcpy(data, bytes, memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
}

}  // namespace ascend_ragged::npu
