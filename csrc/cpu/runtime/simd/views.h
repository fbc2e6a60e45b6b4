// Plain descriptions of memory, passed to the loops of every level. A header that the levels
// share holds no function with external linkage: the linker might keep its AVX-512 copy.
#pragma once

#include <cstdint>

namespace ascend_ragged::cpu {

// Indexes the kernel tables.
enum FloatType { kFloat32, kFloat16, kBFloat16, kFloat64, kFloatTypeCount };
#define FOR_EACH_FORMAT(name) {name<Float32>, name<Float16>, name<BFloat16>, name<Float64>}

struct Integers {
  const void* data;
  bool is_64_bit;
};

// Calls `body` with a pointer of the integers' own type.
template <typename Body>
static inline __attribute__((always_inline)) auto with_type(Integers integers, Body body) {
  return integers.is_64_bit ? body(static_cast<const int64_t*>(integers.data))
                            : body(static_cast<const int32_t*>(integers.data));
}

static inline int64_t integer_at(Integers integers, int64_t i) {
  return with_type(integers, [i](const auto* values) -> int64_t { return values[i]; });
}

struct Elements {
  const void* data;
  int64_t count;
};

// Strides count elements.
struct Matrix {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
};

}  // namespace ascend_ragged::cpu
