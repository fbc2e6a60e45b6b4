// What the planners need to know about the device.
#pragma once

#include <cstdint>

namespace ascend_ragged {

struct Chip {
  int64_t vector_cores;
  int64_t ub_bytes;  // Per core, less what the Ascend C library keeps for itself.
};

}  // namespace ascend_ragged
