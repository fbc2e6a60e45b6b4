// What the kernels and the host's planners share. The host defines `__aicore__` and `GM_ADDR`
// first.
//
// CANN passes a kernel its arguments one by one. So each kernel lists them once, as FIELD(type,
// name) or for an enum or a bool as ENUM(type, name), and these macros make of that list the struct
// that the host fills in, the kernel's parameters, and the same struct again on the device.
#pragma once

#include <cstdint>

#define RAGGED_LAUNCH(Name, LIST)                                            \
  struct Name {                                                              \
    LIST(RAGGED_MEMBER, RAGGED_MEMBER)                                       \
    template <typename Call>                                                 \
    int pass_to(Call call, uint32_t launch_cores, void* stream) const {      \
      return call(launch_cores, stream LIST(RAGGED_PASS, RAGGED_PASS_ENUM)); \
    }                                                                        \
  }
#define RAGGED_PARAMETERS(LIST) RAGGED_ALL_BUT_FIRST(LIST(RAGGED_TAKE, RAGGED_TAKE_ENUM))
// The body of a kernel, which calls its file's static `run`, in the namespace of the struct.
#define RAGGED_RUN(Name, LIST)                    \
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY); \
  ascend_ragged::Name args;                       \
  LIST(RAGGED_ASSIGN, RAGGED_ASSIGN)              \
  run(args)

#define RAGGED_MEMBER(type, name) type name = {};
#define RAGGED_PASS(type, name) , name
#define RAGGED_PASS_ENUM(type, name) , static_cast<int32_t>(name)
#define RAGGED_TAKE(type, name) , type name
#define RAGGED_TAKE_ENUM(type, name) , int32_t name
#define RAGGED_ASSIGN(type, name) args.name = static_cast<decltype(args.name)>(name);
#define RAGGED_ALL_BUT_FIRST(...) RAGGED_DROP_FIRST(__VA_ARGS__)
#define RAGGED_DROP_FIRST(first, ...) __VA_ARGS__

namespace ascend_ragged {

enum class FloatType : int32_t { kFloat32, kFloat16, kBFloat16 };

constexpr int32_t kBlockBytes = 32;  // UB operands start on a block.
constexpr int32_t kBlockWords = 8;
constexpr int32_t kRepeatWords = 64;  // 32-bit lanes in one repeat of a vector instruction.
constexpr int32_t kLineBytes = 512;   // GM serves the requests to one line one after another.

__aicore__ inline int32_t bytes_of(FloatType type) { return type == FloatType::kFloat32 ? 4 : 2; }

template <typename T>
__aicore__ inline T smaller(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
__aicore__ inline T larger(T a, T b) {
  return a > b ? a : b;
}
template <typename A, typename B>
__aicore__ inline auto ceil_div(A a, B b) {
  return (a + b - 1) / b;
}
template <typename A, typename B>
__aicore__ inline auto round_up(A a, B b) {
  return ceil_div(a, b) * b;
}
// How much of `remaining` fits in a tile.
__aicore__ inline int32_t fitting(int64_t remaining, int32_t capacity) {
  return remaining < capacity ? static_cast<int32_t>(remaining) : capacity;
}

// The table holds the operands, a slot that the cores share, and each core's slots.
namespace known_answer {
constexpr int32_t kCores = 4, kLanes = kRepeatWords, kOperandWords = 6 * kLanes;
constexpr int32_t kSlots = 18, kSlotWords = 2 * kLanes;
}  // namespace known_answer
#define RAGGED_KNOWN_ANSWER(FIELD, ENUM) FIELD(GM_ADDR, table)
RAGGED_LAUNCH(KnownAnswerLaunch, RAGGED_KNOWN_ANSWER);

}  // namespace ascend_ragged
