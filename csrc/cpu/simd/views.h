// Plain descriptions of memory, passed to the loops of every level. A header that the levels
// share holds no function with external linkage: the linker might keep its AVX-512 copy.
#pragma once

#include <cstdint>

namespace ascend_ragged::cpu {

// Indexes the kernel tables.
enum FloatType { kFloat32, kFloat16, kBFloat16, kFloat64, kFloatTypeCount };

struct Integers {
  const void* data;
  bool is_64_bit;
};

// Strides count elements.
struct Matrix {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
};

}  // namespace ascend_ragged::cpu
