// The two 16-bit float types. As on the device, they have no scalar arithmetic.
#pragma once

#include <cstdint>
#include <type_traits>

namespace npu_model {

template <typename To, typename From>
inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

inline float bfloat_bits_to_float(uint16_t bits) { return bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bfloat_bits(float value) {
  const auto bits = bit_cast<uint32_t>(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline float half_bits_to_float(uint16_t bits) {
  const uint32_t shifted = uint32_t{bits & 0x7fffu} << 13;
  const uint32_t magnitude = (bits & 0x7c00) == 0x7c00
                                 ? shifted | 0x7f800000
                                 : bit_cast<uint32_t>(bit_cast<float>(shifted) * 0x1p112f);
  return bit_cast<float>(magnitude | uint32_t{bits & 0x8000u} << 16);
}

inline uint16_t float_to_half_bits(float value) {
  const uint32_t sign = bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const uint32_t bits = bit_cast<uint32_t>(value) & 0x7fffffff;
  if (bits > 0x7f800000) return 0x7fff;
  if (bits >= 0x47800000) return sign | 0x7c00;
  // Floats next to 0.5 are as far apart as subnormal halves, so the addition does the rounding.
  if (bits < 0x38800000) return sign | (bit_cast<uint32_t>(bit_cast<float>(bits) + 0.5f) & 0x7ff);
  return sign | (bits - 0x38000000 + 0xfff + (bits >> 13 & 1)) >> 13;
}

}  // namespace npu_model

struct half {
  half() = default;
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  half(T value) : bits(npu_model::float_to_half_bits(static_cast<float>(value))) {}
  explicit operator float() const { return npu_model::half_bits_to_float(bits); }
  uint16_t bits;
};

// The device compiler has no casts for this type: use ToFloat and ToBfloat16.
struct bfloat16_t {
  uint16_t bits;
};

namespace AscendC {

inline float ToFloat(const bfloat16_t& value) {
  return npu_model::bfloat_bits_to_float(value.bits);
}
inline bfloat16_t ToBfloat16(const float& value) {
  return {npu_model::float_to_bfloat_bits(value)};
}

}  // namespace AscendC
