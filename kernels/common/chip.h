// What the host's planners and the kernels both know about the device.
#pragma once

#include <cstdint>

namespace ascend_ragged {

struct Chip {
  int64_t vector_cores;
  int64_t ub_bytes;  // Per core, less what the Ascend C library keeps for itself.
};

enum class FloatType : int32_t { kFloat32, kFloat16, kBFloat16 };

constexpr int32_t kBlockBytes = 32;  // UB operands start on a block.
constexpr int32_t kBlockWords = 8;
constexpr int32_t kRepeatWords = 64;  // 32-bit lanes in one repeat of a vector instruction.

}  // namespace ascend_ragged
