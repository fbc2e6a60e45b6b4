// The first launch on a device, which shows whether our kernels work there.
#include <torch/library.h>

#include <vector>

#include "aclrtlaunch_ragged_known_answer.h"
#include "csrc/npu/runtime/runtime.h"

namespace ascend_ragged::npu {
namespace {

// Returns the slots of answers, which stay 0 if the kernel does not run.
std::vector<int64_t> launch(c10::Device device, at::IntArrayRef operands) {
  using namespace known_answer;
  TORCH_CHECK(operands.size() == kOperandWords, "known_answer: expected ", kOperandWords, " words");
  std::vector<int32_t> table(operands.begin(), operands.end());
  table.resize(kOperandWords + (1 + kCores * kSlots) * kSlotWords);
  run_aside(device, table.data(), table.size() * sizeof(int32_t), [](void* stream, void* memory) {
    return KnownAnswerLaunch{memory}.pass_to(aclrtlaunch_ragged_known_answer, kCores, stream);
  });
  return {table.begin() + kOperandWords, table.end()};
}

}  // namespace

// It takes no tensor, so no device's dispatch key would reach it.
TORCH_LIBRARY_IMPL(ascend_ragged_native, CompositeExplicitAutograd, library) {
  library.impl("known_answer", launch);
}

}  // namespace ascend_ragged::npu
