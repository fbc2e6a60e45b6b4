// Element types at run time, and the hardware's arithmetic on them.
#pragma once

#include <cmath>
#include <cstring>

#include "model/instructions.h"
#include "violation.h"

namespace npu_model {

inline int size_of(DType type) {
  static constexpr int kSizes[] = {1, 1, 2, 2, 2, 2, 4, 4, 4, 8, 8};
  return kSizes[static_cast<int>(type)];
}

inline const char* name_of(DType type) {
  static constexpr const char* kNames[] = {"int8",  "uint8",    "int16", "uint16",
                                           "half",  "bfloat16", "int32", "uint32",
                                           "float", "int64",    "uint64"};
  return kNames[static_cast<int>(type)];
}

template <typename... Ts>
struct Types {};
using Floats = Types<half, float>;
using Numbers = Types<half, float, int16_t, int32_t>;
using Movable = Types<half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t>;

// Calls `body(T{})` for the T that `type` names, which must be one of those listed.
template <typename... Ts, typename Body>
void dispatch(Types<Ts...>, DType type, Body body) {
  if (((type == dtype_of<Ts>() && (body(Ts{}), true)) || ...)) return;
  std::string expected;
  ((expected += std::string(" ") + name_of(dtype_of<Ts>())), ...);
  fail("unsupported dtype %s, A2 takes%s", name_of(type), expected.c_str());
}

template <typename List>
void check_dtype(List list, DType type) {
  dispatch(list, type, [](auto) {});
}

template <typename T>
T load(const void* at, int64_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(at) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void store(void* at, int64_t index, T value) {
  std::memcpy(static_cast<char*>(at) + index * sizeof(T), &value, sizeof(T));
}

// Arithmetic is done on floats or on 64-bit integers, and then rounded or wrapped to the type.
template <typename T>
auto widen(T value) {
  if constexpr (std::is_same_v<T, bfloat16_t>) {
    return AscendC::ToFloat(value);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<int64_t>(value);
  } else {
    return static_cast<float>(value);
  }
}

template <typename T, typename Wide>
T narrow(Wide value) {
  if constexpr (std::is_same_v<T, bfloat16_t>) {
    return AscendC::ToBfloat16(value);
  } else {
    return static_cast<T>(value);
  }
}

// Both propagate NaN, and rank -0 below +0.
template <typename T>
T maximum(T a, T b) {
  return a != a || a > b || (a == b && std::signbit(b)) ? a : b;
}
template <typename T>
T minimum(T a, T b) {
  return a != a || a < b || (a == b && std::signbit(a)) ? a : b;
}

template <typename T>
T combine(Reduction kind, T a, T b) {
  return kind == Reduction::kSum ? a + b : kind == Reduction::kMax ? maximum(a, b) : minimum(a, b);
}

}  // namespace npu_model
