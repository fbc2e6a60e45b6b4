// Replaces sparse ids with dense ones.
#pragma once

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/simd/views.h"

namespace ascend_ragged::cpu {

struct DenseIds {
  c10::DataPtr memory;
  Integers ids;
  int64_t groups;
};

// Numbers the groups from 0, in an order that may differ from call to call.
DenseIds renumber(Integers ids, int64_t rows);

}  // namespace ascend_ragged::cpu
