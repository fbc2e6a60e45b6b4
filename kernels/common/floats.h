// The three float types, chosen at run time. Arithmetic is in float32 throughout.
#pragma once

#include "vector.h"

namespace ascend_ragged {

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

// Casts rows of eight elements, which on the 16-bit side take a whole block each. Even and odd rows
// have an instruction each, and rows go in eights.
template <typename To, typename From>
__aicore__ inline void cast_half_blocks(const Ub<To>& to, const Ub<From>& from,
                                        AscendC::RoundMode mode, int32_t rows) {
  uint64_t lanes[2] = {0x00FF00FF00FF00FF, 0};
  const AscendC::UnaryRepeatParams strides(4 / sizeof(To), 4 / sizeof(From), 8, 8);
  for (int32_t odd = 0; odd < 2; ++odd) {
    AscendC::Cast(to[odd * kBlockBytes / sizeof(To)], from[odd * kBlockBytes / sizeof(From)], mode,
                  lanes, static_cast<uint8_t>(ceil_div(rows, 8)), strides);
  }
  vec::barrier();
}

__aicore__ inline void widen_half_blocks(const Ub<float>& to, const Ub<uint8_t>& raw,
                                         FloatType type, int32_t rows) {
  if (type == FloatType::kFloat16) {
    cast_half_blocks(to, as<half>(raw), AscendC::RoundMode::CAST_NONE, rows);
  } else {
    cast_half_blocks(to, as<bfloat16_t>(raw), AscendC::RoundMode::CAST_NONE, rows);
  }
}

__aicore__ inline void narrow_half_blocks(const Ub<uint8_t>& raw, FloatType type,
                                          const Ub<float>& results, int32_t rows) {
  if (type == FloatType::kFloat16) {
    cast_half_blocks(as<half>(raw), results, AscendC::RoundMode::CAST_RINT, rows);
  } else {
    cast_half_blocks(as<bfloat16_t>(raw), results, AscendC::RoundMode::CAST_RINT, rows);
  }
}

// For results that were not computed in their `result_place`.
__aicore__ inline void narrow_or_copy(const Ub<uint8_t>& raw, FloatType type,
                                      const Ub<float>& results, int32_t count) {
  if (type == FloatType::kFloat32) vec::copy(as<float>(raw), results, count);
  narrow(raw, type, results, count);
}

}  // namespace ascend_ragged
