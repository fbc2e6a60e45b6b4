// The four float types: how each is stored, widened for arithmetic and rounded back.
#pragma once

#include "csrc/cpu/runtime/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <typename T>
struct NativeFormat {
  using Stored = T;
  using Real = T;
  static SIMD_INLINE Vector<T> widen(Vector<T> value) { return value; }
  static SIMD_INLINE Vector<T> narrow(Vector<T> value) { return value; }
};

using Float32 = NativeFormat<float>;
using Float64 = NativeFormat<double>;

using HalfBits = Vector<uint16_t, kLanes<float>>;
using FloatBits = Vector<uint32_t>;

SIMD_INLINE FloatBits extend_bits(HalfBits bits) {
#if defined(__AVX512F__)
  return bit_cast<FloatBits>(_mm512_maskz_cvtepu16_epi32(0xffff, bit_cast<__m256i>(bits)));
#elif defined(__AVX2__)
  return bit_cast<FloatBits>(_mm256_cvtepu16_epi32(bit_cast<__m128i>(bits)));
#else
  return __builtin_convertvector(bits, FloatBits);
#endif
}

struct BFloat16 {
  using Stored = uint16_t;
  using Real = float;

  static SIMD_INLINE Vector<float> widen(HalfBits bits) {
    return bit_cast<Vector<float>>(extend_bits(bits) << 16);
  }

  static SIMD_INLINE HalfBits narrow(Vector<float> value) {
    const auto bits = bit_cast<FloatBits>(value);
    const FloatBits nearest_even = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    return __builtin_convertvector(value == value ? nearest_even : broadcast(0x7fc0u), HalfBits);
  }
};

struct Float16 {
  using Stored = uint16_t;
  using Real = float;

  static SIMD_INLINE Vector<float> widen(HalfBits bits) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtph_ps(0xffff, bit_cast<__m256i>(bits));
#elif defined(__AVX2__)
    return _mm256_cvtph_ps(bit_cast<__m128i>(bits));
#elif defined(__aarch64__)
    return vcvt_f32_f16(bit_cast<float16x4_t>(bits));
#else
    const FloatBits wide = extend_bits(bits);
    const FloatBits size = wide & 0x7fff;
    const FloatBits normal = (size << 13) + kExponentShift;
    const auto subnormal = bit_cast<FloatBits>(bit_cast<Vector<float>>(size | kOneHalf) - 0.5f);
    const FloatBits result = size < 0x400 ? subnormal : size < 0x7c00 ? normal : normal | kInfinity;
    return bit_cast<Vector<float>>(result | (wide ^ size) << 16);
#endif
  }

  static SIMD_INLINE HalfBits narrow(Vector<float> value) {
#if defined(__AVX512F__)
    auto bits = bit_cast<HalfBits>(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
    // Keeps the compiler from converting straight to memory, which is slow on AMD.
    asm("" : "+v"(bits));
    return bits;
#elif defined(__AVX2__)
    return bit_cast<HalfBits>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
    return bit_cast<HalfBits>(vcvt_f16_f32(value));
#else
    const auto bits = bit_cast<FloatBits>(value);
    const FloatBits size_bits = bits & 0x7fffffff;
    const auto size = bit_cast<Vector<float>>(size_bits);
    const FloatBits normal = (size_bits - kExponentShift + 0xfff + ((bits >> 13) & 1)) >> 13;
    const FloatBits subnormal = bit_cast<FloatBits>(size + 0.5f) - kOneHalf;
    const FloatBits special = size == size ? broadcast(0x7c00u) : broadcast(0x7e00u);
    const FloatBits result = size < 0x1p-14f ? subnormal : size < 0x1p16f ? normal : special;
    return __builtin_convertvector(result | (bits ^ size_bits) >> 16, HalfBits);
#endif
  }

 private:
  static constexpr uint32_t kExponentShift = (127 - 15) << 23;
  static constexpr uint32_t kInfinity = 0x7f800000;
  // The last place of 0.5f is worth 2^-24, as that of a float16 subnormal is.
  static constexpr uint32_t kOneHalf = 0x3f000000;
};

// The first `bytes` of a vector, which are fewer than all; the rest are 0.
template <typename V>
SIMD_INLINE V load_bytes(const void* from, int bytes) {
#if defined(__AVX512F__)
  const __m512i all = _mm512_maskz_loadu_epi8((uint64_t{1} << bytes) - 1, from);
  return load<V>(&all);
#else
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32) {  // Its elements are whole words.
    const auto mask = bit_cast<__m256i>(lane_numbers<float>() < bytes / 4);
    return bit_cast<V>(_mm256_maskload_ps(static_cast<const float*>(from), mask));
  }
#endif
  V value{};
  __builtin_memcpy(&value, from, bytes);
  return value;
#endif
}

template <typename V>
SIMD_INLINE void store_bytes(void* to, V value, int bytes) {
#if defined(__AVX512F__)
  const uint64_t mask = (uint64_t{1} << bytes) - 1;
  if constexpr (sizeof(V) == 64) {
    _mm512_mask_storeu_epi8(to, mask, bit_cast<__m512i>(value));
  } else {
    _mm256_mask_storeu_epi8(to, mask, bit_cast<__m256i>(value));
  }
#else
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32) {
    const auto mask = bit_cast<__m256i>(lane_numbers<float>() < bytes / 4);
    return _mm256_maskstore_ps(static_cast<float*>(to), mask, bit_cast<__m256>(value));
  }
#endif
  __builtin_memcpy(to, &value, bytes);
#endif
}

// Reads exactly `lanes` elements; the other lanes are 0.
template <typename Format>
SIMD_INLINE auto load_widened(const typename Format::Stored* from, int lanes) {
  constexpr int kFull = kLanes<typename Format::Real>;
  using Packed = Vector<typename Format::Stored, kFull>;
  if (lanes == kFull) return Format::widen(load<Packed>(from));
  return Format::widen(load_bytes<Packed>(from, lanes * sizeof *from));
}

// Writes exactly `lanes` elements.
template <typename Format>
SIMD_INLINE void store_narrowed(typename Format::Stored* to, Vector<typename Format::Real> value,
                                int lanes) {
  if (lanes == kLanes<typename Format::Real>) return store(to, Format::narrow(value));
  store_bytes(to, Format::narrow(value), lanes * sizeof *to);
}

template <typename Format>
__attribute__((noinline, cold)) auto load_last(const typename Format::Stored* from, int64_t room) {
  return load_widened<Format>(from, greater<int64_t>(room, 0));
}

template <typename Format>
__attribute__((noinline, cold)) void store_last(typename Format::Stored* to,
                                                Vector<typename Format::Real> value, int64_t room) {
  store_narrowed<Format>(to, value, room);
}

// A whole vector from `at` on, unless that would pass `room`.
template <typename Format>
SIMD_INLINE auto load_within(const typename Format::Stored* from, int64_t at, int64_t room) {
  constexpr int kFull = kLanes<typename Format::Real>;
  if (__builtin_expect(at + kFull > room, 0)) return load_last<Format>(from + at, room - at);
  return load_widened<Format>(from + at, kFull);
}

template <typename Format>
SIMD_INLINE void store_within(typename Format::Stored* to, int64_t at, int64_t room,
                              Vector<typename Format::Real> value) {
  constexpr int kFull = kLanes<typename Format::Real>;
  if (__builtin_expect(at + kFull > room, 0)) return store_last<Format>(to + at, value, room - at);
  store_narrowed<Format>(to + at, value, kFull);
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
