// csrc/npu/runtime.h on torch_npu. The Ascend runtime's headers come through NPUStream.h, because
// their place differs between releases.
#include <c10/core/DeviceGuard.h>
#include <dlfcn.h>
#include <torch_npu/csrc/core/npu/NPUFormat.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "csrc/npu/runtime.h"

namespace ascend_ragged::npu {
namespace {

// Ascend C keeps the top 8 KiB of an A2's or A3's UB for itself, and another 256 bytes.
constexpr int64_t kUsableUbBytes = 184 * 1024 - 256;

int64_t vector_cores(c10::DeviceIndex device) {
  int64_t cores = 0;
  const aclError status = aclGetDeviceCapability(device, ACL_DEVICE_INFO_VECTOR_CORE_NUM, &cores);
  TORCH_CHECK(status == ACL_SUCCESS && cores > 0, "ascend_ragged: npu:", int{device}, " reports ",
              cores, " vector cores with status ", status, ", expected at least one with status 0");
  return cores;
}

// Older releases lack this query, and newer ones disagree on the attribute's name.
int64_t ub_bytes(c10::DeviceIndex device) {
  constexpr int kUbPerVectorCore = 204;
  using Query = aclError (*)(uint32_t device, int attribute, int64_t* value);
  const auto query = reinterpret_cast<Query>(dlsym(RTLD_DEFAULT, "aclrtGetDeviceInfo"));
  int64_t bytes = 0;
  const bool known = query && query(device, kUbPerVectorCore, &bytes) == ACL_SUCCESS && bytes > 0;
  return known ? std::min(bytes, kUsableUbBytes) : kUsableUbBytes;
}

// These differ only in what they call the dimensions. The others tile or pad the memory, although
// their tensors claim to be contiguous.
bool is_base_format(int64_t format) {
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
         format == ACL_FORMAT_NCDHW;
}

}  // namespace

Chip chip_of(c10::Device device) {
  static std::mutex mutex;
  static std::map<c10::DeviceIndex, Chip> chips;
  const c10::DeviceIndex index = device.index();
  const std::lock_guard lock(mutex);
  if (const auto known = chips.find(index); known != chips.end()) return known->second;
  const Chip chip{vector_cores(index), ub_bytes(index)};
  return chips[index] = chip;
}

at::Tensor row_major(const at::Tensor& tensor) {
  if (is_base_format(at_npu::native::get_npu_format(tensor))) return tensor.contiguous();
  return at_npu::native::npu_format_cast(tensor, ACL_FORMAT_ND).contiguous();
}

void enqueue(const char* name, c10::Device device, std::function<int(void* stream)> task) {
  const c10::DeviceGuard on_device(device);  // RunOpApi uses the current device's queue.
  // Without `false` this would wait for the queue to drain: for ever, if asked from inside a task.
  const aclrtStream stream = c10_npu::getCurrentNPUStream(device.index()).stream(false);
  at_npu::native::OpCommand::RunOpApi(name,
                                      [task = std::move(task), stream] { return task(stream); });
}

}  // namespace ascend_ragged::npu
