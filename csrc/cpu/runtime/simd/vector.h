// Vectors as wide as this level's registers, with the compiler's own operators.
//
// Everything in a simd/ folder lives in the level's namespace, calls no inline function or template
// from outside it (std::min included), and has no dynamic initialiser. Any of those could carry one
// level's instructions to a CPU that lacks them.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define INLINED __attribute__((always_inline))  // For lambdas.
#define SIMD_INLINE inline INLINED
#define UNROLLED _Pragma("GCC unroll 8")

namespace ascend_ragged::cpu::SIMD_LEVEL {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <typename T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <typename T, int lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(lanes * sizeof(T))));
};

template <typename T, int lanes = kLanes<T>>
using Vector = typename VectorOf<T, lanes>::Type;

template <int value>
struct Constant {
  static constexpr int kValue = value;
};

// Running sums that would drift in float32 are kept in these.
template <typename Real>
using WideVector = Vector<double, kLanes<Real>>;

template <typename T>
SIMD_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
SIMD_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

// x86 has these very rules, NaN included, in one instruction, which GCC does not find.
#if defined(__AVX512F__)
SIMD_INLINE Vector<float> lesser(Vector<float> a, Vector<float> b) {
  return _mm512_maskz_min_ps(0xffff, a, b);
}
SIMD_INLINE Vector<float> greater(Vector<float> a, Vector<float> b) {
  return _mm512_maskz_max_ps(0xffff, a, b);
}
#elif defined(__AVX2__)
SIMD_INLINE Vector<float> lesser(Vector<float> a, Vector<float> b) { return _mm256_min_ps(a, b); }
SIMD_INLINE Vector<float> greater(Vector<float> a, Vector<float> b) { return _mm256_max_ps(a, b); }
#endif

// At any alignment.
template <typename V>
SIMD_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <typename V>
SIMD_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <typename To, typename From>
SIMD_INLINE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load<To>(&value);
}

template <typename T, int lanes = kLanes<T>>
SIMD_INLINE Vector<T, lanes> broadcast(T value) {
  return value - Vector<T, lanes>{};
}

// What comparing vectors of T gives: integers of T's size, all ones where true.
template <typename T>
using Mask = decltype(Vector<T>{} < Vector<T>{});

template <typename T>
SIMD_INLINE Mask<T> lane_numbers() {
  Mask<T> numbers{};
  for (int lane = 0; lane < kLanes<T>; ++lane) numbers[lane] = lane;
  return numbers;
}

// The first `count` lanes of `value`, then `filler`.
template <typename T>
SIMD_INLINE Vector<T> keep_first(Vector<T> value, int count, T filler) {
  return lane_numbers<T>() < count ? value : broadcast(filler);
}

// Gives each lane the one that `sources` names.
template <typename T>
SIMD_INLINE Vector<T> permute(Vector<T> value, Mask<T> sources) {
#if defined(__clang__)
  Vector<T> permuted{};
  for (int lane = 0; lane < kLanes<T>; ++lane) permuted[lane] = value[sources[lane]];
  return permuted;
#else
  return __builtin_shuffle(value, sources);
#endif
}

// result[lane] = the lane of a, then b, that picks[lane] names.
template <typename T>
SIMD_INLINE Vector<T> pick_lanes(Vector<T> a, Vector<T> b, Mask<T> picks) {
#if defined(__clang__)
  Vector<T> picked{};
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    picked[lane] = picks[lane] < kLanes<T> ? a[picks[lane]] : b[picks[lane] - kLanes<T>];
  }
  return picked;
#else
  return __builtin_shuffle(a, b, picks);
#endif
}

// Exchanges each lane with the one whose number differs in the bit `distance`.
template <typename T, int distance>
SIMD_INLINE Vector<T> swap_lanes(Vector<T> value) {
  return permute<T>(value, lane_numbers<T>() ^ distance);
}

// A vector twice as long.
#if defined(__AVX2__)
SIMD_INLINE Vector<float, 8> join(Vector<float, 4> low, Vector<float, 4> high) {
  return _mm256_insertf128_ps(_mm256_castps128_ps256(low), high, 1);
}
#endif
#if defined(__AVX512F__)
SIMD_INLINE Vector<float, 16> join(Vector<float, 8> low, Vector<float, 8> high) {
  return _mm512_maskz_insertf32x8(0xffff, _mm512_castps256_ps512(low), high, 1);
}
#endif

template <typename M>
SIMD_INLINE bool any_lane(M mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(bit_cast<__m512i>(mask)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(bit_cast<__m256>(mask)) != 0;
#else
  const auto halves = bit_cast<Vector<uint64_t>>(mask);
  return (halves[0] | halves[1]) != 0;
#endif
}

// Stores past the caches where the level can. `to` is aligned to a vector, and no other thread may
// read it before finish_streaming.
template <typename V>
SIMD_INLINE void stream(void* to, V value) {
#if defined(__x86_64__)
  if constexpr (sizeof(V) == 16)
    return _mm_stream_si128(static_cast<__m128i*>(to), bit_cast<__m128i>(value));
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32)
    return _mm256_stream_si256(static_cast<__m256i*>(to), bit_cast<__m256i>(value));
#endif
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64)
    return _mm512_stream_si512(static_cast<__m512i*>(to), bit_cast<__m512i>(value));
#endif
  store(to, value);
}

SIMD_INLINE void finish_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

#if defined(__AVX2__) || defined(__aarch64__)
constexpr bool kFusesMultiplyAdd = true;
#else
constexpr bool kFusesMultiplyAdd = false;
#endif

// a * b + c, rounded once where the level can.
SIMD_INLINE Vector<float> fma(Vector<float> a, Vector<float> b, Vector<float> c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

SIMD_INLINE Vector<double> fma(Vector<double> a, Vector<double> b, Vector<double> c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

// Loads `lanes` numbers as another type.
template <typename To, int lanes, typename From>
SIMD_INLINE Vector<To, lanes> load_as(const From* from) {
  const auto value = load<Vector<From, lanes>>(from);
  // GCC would widen these in two halves.
#if defined(__AVX512F__)
  if constexpr (sizeof(To) > sizeof(From) && lanes == 8) return _mm512_maskz_cvtps_pd(0xff, value);
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(To) > sizeof(From) && lanes == 4) return _mm256_cvtps_pd(value);
#endif
  return __builtin_convertvector(value, Vector<To, lanes>);
}

// Calls body(offset, lanes) for each vector of `count` elements; only the last can be short.
template <typename T, typename Body>
SIMD_INLINE void for_each_vector(int64_t count, Body body) {
  int64_t offset = 0;
  for (; offset + kLanes<T> <= count; offset += kLanes<T>) body(offset, kLanes<T>);
  if (offset < count) body(offset, static_cast<int>(count - offset));
}

// The two reductions, on numbers and on vectors.
struct Sum {
  static constexpr double kIdentity = 0;
  template <typename V>
  static SIMD_INLINE V combine(V a, V b) {
    return a + b;
  }
};

// May drop NaN.
struct Max {
  static constexpr double kIdentity = -__builtin_inf();
  template <typename V>
  static SIMD_INLINE V combine(V a, V b) {
    return greater(a, b);
  }
};

// Halves two vectors into one: `a` in the lanes whose number lacks the bit `distance`, else `b`.
template <typename Reduction, typename Real, int distance>
SIMD_INLINE Vector<Real> fold_pair(Vector<Real> a, Vector<Real> b) {
  const auto upper = (lane_numbers<Real>() & distance) != 0;
  return Reduction::combine(upper ? b : a, swap_lanes<Real, distance>(upper ? a : b));
}

// Reduces the lanes whose numbers agree modulo `period`, and leaves each result in all of them.
template <typename Reduction, typename T, int period>
SIMD_INLINE Vector<T> fold_lanes(Vector<T> value) {
  if constexpr (period >= kLanes<T>) {
    return value;
  } else {
    value = fold_lanes<Reduction, T, period * 2>(value);
    return Reduction::combine(value, swap_lanes<T, period>(value));
  }
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
