// The three float types, chosen at run time. Arithmetic is in float32 throughout.
#pragma once

#include "vector.h"

namespace ascend_ragged::device {

__aicore__ inline int32_t bytes_of(FloatType type) { return type == FloatType::kFloat32 ? 4 : 2; }

// The float32 form of `raw`: `raw` itself, or its conversion into `spare`.
__aicore__ inline Ub<float> widen(const Ub<uint8_t>& raw, FloatType type, const Ub<float>& spare,
                                  int32_t count) {
  if (type == FloatType::kFloat32) return as<float>(raw);
  if (type == FloatType::kFloat16) {
    vec::cast(spare, as<half>(raw), AscendC::RoundMode::CAST_NONE, count);
  } else {
    vec::cast(spare, as<bfloat16_t>(raw), AscendC::RoundMode::CAST_NONE, count);
  }
  return spare;
}

// Where to compute float32 results that `narrow` is to bring into `raw`.
__aicore__ inline Ub<float> result_place(const Ub<uint8_t>& raw, FloatType type,
                                         const Ub<float>& spare) {
  return type == FloatType::kFloat32 ? as<float>(raw) : spare;
}

__aicore__ inline void narrow(const Ub<uint8_t>& raw, FloatType type, const Ub<float>& results,
                              int32_t count) {
  if (type == FloatType::kFloat16) {
    vec::cast(as<half>(raw), results, AscendC::RoundMode::CAST_RINT, count);
  } else if (type == FloatType::kBFloat16) {
    vec::cast(as<bfloat16_t>(raw), results, AscendC::RoundMode::CAST_RINT, count);
  }
}

// For results that were not computed in their `result_place`.
__aicore__ inline void narrow_or_copy(const Ub<uint8_t>& raw, FloatType type,
                                      const Ub<float>& results, int32_t count) {
  if (type == FloatType::kFloat32) vec::copy(as<float>(raw), results, count);
  narrow(raw, type, results, count);
}

}  // namespace ascend_ragged::device
