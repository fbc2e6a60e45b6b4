// The first launch on a device, which shows whether our kernels work there.
#include <torch/library.h>

#include <vector>

#include "aclrtlaunch_ragged_known_answer.h"
#include "csrc/npu/runtime/runtime.h"

namespace ascend_ragged::npu {
namespace {

// Returns the kernel's four rows of results, which stay 0 if it does not run.
std::vector<double> known_answer(c10::Device device, at::ArrayRef<double> values) {
  const size_t count = values.size();
  TORCH_CHECK(count == kBlockWords, "known_answer: expected ", kBlockWords, " values");
  std::vector<float> table(values.begin(), values.end());
  table.resize(5 * count);
  run_aside(device, table.data(), table.size() * sizeof(float), [](void* stream, void* memory) {
    return KnownAnswerLaunch{memory, kBlockWords}.pass_to(aclrtlaunch_ragged_known_answer, 1,
                                                          stream);
  });
  return {table.begin() + count, table.end()};
}

}  // namespace

// It takes no tensor, so no device's dispatch key would reach it.
TORCH_LIBRARY_IMPL(ascend_ragged_native, CompositeExplicitAutograd, library) {
  library.impl("known_answer", known_answer);
}

}  // namespace ascend_ragged::npu
