// Vector instructions, each followed by the barrier that lets the next one use its result. The
// kernels therefore do not depend on the compiler's automatic synchronisation.
#pragma once

#include "memory.h"

namespace ascend_ragged::vec {

constexpr int32_t kNanBits = 0x7FC00000;
constexpr int32_t kMinusInfinityBits = -0x00800000;
constexpr int32_t kInt32Min = -0x7FFFFFFF - 1;
constexpr float kLowestFloat = -3.40282347e+38f;

union FloatBits {
  float value;
  int32_t bits;
};

__aicore__ inline float from_bits(int32_t bits) {
  FloatBits both;
  both.bits = bits;
  return both.value;
}

// One bit a lane, low bit first. A2's bitwise instructions are 16 bits wide.
using Mask = Ub<uint16_t>;
constexpr int32_t kMaskLanes = 16;

// Keeps a scalar argument out of template deduction, so that literals convert.
template <typename T>
struct Scalar {
  using Type = T;
};

__aicore__ inline void barrier() { AscendC::PipeBarrier<PIPE_V>(); }

#define RAGGED_UNARY(name, Instruction)                                         \
  template <typename T>                                                         \
  __aicore__ inline void name(const Ub<T>& to, const Ub<T>& a, int32_t count) { \
    AscendC::Instruction(to, a, count);                                         \
    barrier();                                                                  \
  }
#define RAGGED_BINARY(name, Instruction)                                                        \
  template <typename T>                                                                         \
  __aicore__ inline void name(const Ub<T>& to, const Ub<T>& a, const Ub<T>& b, int32_t count) { \
    AscendC::Instruction(to, a, b, count);                                                      \
    barrier();                                                                                  \
  }
#define RAGGED_WITH_SCALAR(name, Instruction)                                              \
  template <typename T>                                                                    \
  __aicore__ inline void name(const Ub<T>& to, const Ub<T>& a, typename Scalar<T>::Type b, \
                              int32_t count) {                                             \
    AscendC::Instruction(to, a, b, count);                                                 \
    barrier();                                                                             \
  }

RAGGED_UNARY(abs, Abs)
RAGGED_UNARY(exp, Exp)
RAGGED_UNARY(log, Ln)
RAGGED_UNARY(bit_not, Not)
RAGGED_BINARY(add, Add)
RAGGED_BINARY(sub, Sub)
RAGGED_BINARY(mul, Mul)
RAGGED_BINARY(div, Div)
RAGGED_BINARY(max, Max)
RAGGED_BINARY(min, Min)
RAGGED_BINARY(bit_and, And)
RAGGED_BINARY(bit_or, Or)
RAGGED_WITH_SCALAR(add, Adds)
RAGGED_WITH_SCALAR(mul, Muls)
RAGGED_WITH_SCALAR(max, Maxs)
RAGGED_WITH_SCALAR(min, Mins)
RAGGED_WITH_SCALAR(shift_left, ShiftLeft)
RAGGED_WITH_SCALAR(shift_right, ShiftRight)

#undef RAGGED_UNARY
#undef RAGGED_BINARY
#undef RAGGED_WITH_SCALAR

template <typename T>
__aicore__ inline void fill(const Ub<T>& to, typename Scalar<T>::Type value, int32_t count) {
  AscendC::Duplicate(to, value, count);
  barrier();
}

// Fills the lanes from `count` to the end of their repeat, which a comparison would read.
template <typename T>
__aicore__ inline void pad(const Ub<T>& x, typename Scalar<T>::Type value, int32_t count) {
  static_assert(sizeof(T) == 4);
  const int32_t used = count % kRepeatWords;
  if (used == 0) return;
  uint64_t rest[2] = {~uint64_t{0} << used, 0};
  AscendC::Duplicate(x[count - used], value, rest, 1, 1, 8);
  barrier();
}

// For buffers that whole-repeat instructions read beyond the lanes in use.
template <typename T>
__aicore__ inline Ub<T> zeros(TPipe& pipe, int32_t count) {
  const Ub<T> buffer = scratch<T>(pipe, count);
  fill(buffer, 0, count);
  return buffer;
}

__aicore__ inline Mask new_mask(TPipe& pipe, int32_t lanes) {
  return zeros<uint16_t>(pipe, round_up(lanes, kBlockBytes * 8) / kMaskLanes);
}

// 0, 1, 2, ... Doubling takes far fewer instructions than one long CreateVecIndex.
__aicore__ inline void write_iota(const Ub<int32_t>& iota, int32_t count) {
  AscendC::CreateVecIndex(iota, 0, kBlockWords);
  order<HardEvent::S_V>();
  barrier();
  for (int32_t done = kBlockWords; done < count; done *= 2) {
    add(iota[done], iota, done, smaller(done, count - done));
  }
}

__aicore__ inline Ub<int32_t> new_iota(TPipe& pipe, int32_t count) {
  const Ub<int32_t> iota = scratch<int32_t>(pipe, count);
  write_iota(iota, count);
  return iota;
}

// Moves 32-bit lanes without touching their bits.
template <typename T>
__aicore__ inline void copy(const Ub<T>& to, const Ub<T>& from, int32_t words) {
  add(as<int32_t>(to), as<int32_t>(from), 0, words);
}

template <typename To, typename From>
__aicore__ inline void cast(const Ub<To>& to, const Ub<From>& from, AscendC::RoundMode mode,
                            int32_t count) {
  AscendC::Cast(to, from, mode, count);
  barrier();
}

template <typename T>
__aicore__ inline void clamp(const Ub<T>& to, const Ub<T>& a, typename Scalar<T>::Type low,
                             typename Scalar<T>::Type high, int32_t count) {
  max(to, a, low, count);
  min(to, to, high, count);
}

// Integers that were loaded from `array`, as int32. Those too wide saturate.
__aicore__ inline void narrow_integers(const Ub<int32_t>& to, const Ub<int32_t>& loaded,
                                       const Integers& array, int32_t count) {
  if (array.is_64_bit()) {
    cast(to, as<int64_t>(loaded), AscendC::RoundMode::CAST_NONE, count);
  } else {
    copy(to, loaded, count);
  }
}

// to[i] = a[i] / divisor, for a[i] below 2^20. A2 has no integer division.
__aicore__ inline void quotients(const Ub<int32_t>& to, const Ub<int32_t>& a, int32_t divisor,
                                 int32_t count) {
  const Ub<float> real = as<float>(to);
  cast(real, a, AscendC::RoundMode::CAST_NONE, count);
  add(real, real, 0.5f, count);
  mul(real, real, 1.0f / static_cast<float>(divisor), count);
  cast(to, real, AscendC::RoundMode::CAST_FLOOR, count);
}

// to[i] = the element `base + offsets[i]` bytes into `from`.
template <typename T>
__aicore__ inline void gather(const Ub<T>& to, const Ub<T>& from, const Ub<int32_t>& offsets,
                              int32_t base, int32_t count) {
  AscendC::Gather(to, from, as<uint32_t>(offsets), base, count);
  barrier();
}

// The same for whole blocks. Reads offsets and writes blocks up to a multiple of eight.
template <typename T>
__aicore__ inline void gather_blocks(const Ub<T>& to, const Ub<T>& from, const Ub<int32_t>& offsets,
                                     int32_t blocks) {
  AscendC::Gatherb(as<uint32_t>(to), as<uint32_t>(from), as<uint32_t>(offsets),
                   static_cast<uint8_t>(ceil_div(blocks, 8)), AscendC::GatherRepeatParams(1, 8));
  barrier();
}

// Packs the lanes that `keep` marks, and returns their number. What follows them in `to` becomes
// undefined, as far as `from` is long in whole repeats.
template <typename T>
__aicore__ inline int32_t compress(const Ub<T>& to, const Ub<T>& from, const Mask& keep,
                                   int32_t count) {
  uint64_t kept = 0;
  AscendC::GatherMask(to, from, as<uint32_t>(keep), true, count,
                      AscendC::GatherMaskParams(1, 1, 8, 0), kept);
  barrier();
  return static_cast<int32_t>(kept);
}

enum class Word : uint8_t { kLow = 1, kHigh = 2 };  // GatherMask's even and odd patterns.

// One word of each of `pairs` 8-byte items. Spoils what follows them, as `compress` does.
__aicore__ inline void take_word(const Ub<int32_t>& to, const Ub<int32_t>& from, Word word,
                                 int32_t pairs) {
  uint64_t kept = 0;
  AscendC::GatherMask(to, from, static_cast<uint8_t>(word), true, 2 * pairs,
                      AscendC::GatherMaskParams(1, 1, 8, 0), kept);
  barrier();
}

// Comparisons work on whole repeats, so they read their operands that far.
__aicore__ inline int32_t mask_words(int32_t lanes) {
  return round_up(lanes, kRepeatWords) / kMaskLanes;
}

__aicore__ inline void equal(const Mask& to, const Ub<int32_t>& a, const Ub<int32_t>& b,
                             int32_t count) {
  AscendC::Compare(as<uint8_t>(to), a, b, AscendC::CMPMODE::EQ, round_up(count, kRepeatWords));
  barrier();
}

__aicore__ inline void equal(const Mask& to, const Ub<int32_t>& a, int32_t b, int32_t count) {
  AscendC::CompareScalar(as<uint8_t>(to), a, b, AscendC::CMPMODE::EQ,
                         round_up(count, kRepeatWords));
  barrier();
}

__aicore__ inline void compare(const Mask& to, const Ub<float>& a, AscendC::CMPMODE mode, float b,
                               int32_t count) {
  AscendC::CompareScalar(as<uint8_t>(to), a, b, mode, round_up(count, kRepeatWords));
  barrier();
}

__aicore__ inline void compare(const Mask& to, const Ub<float>& a, AscendC::CMPMODE mode,
                               const Ub<float>& b, int32_t count) {
  AscendC::Compare(as<uint8_t>(to), a, b, mode, round_up(count, kRepeatWords));
  barrier();
}

// to[i] = mask[i] ? a[i] : otherwise
__aicore__ inline void select(const Ub<float>& to, const Mask& mask, const Ub<float>& a,
                              float otherwise, int32_t count) {
  AscendC::Select(to, mask, a, otherwise, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
  barrier();
}

// For a queue's two buffers, where instructions run over parts that no load writes.
__aicore__ inline void clear_buffers(InQueue& queue, int32_t bytes) {
  Ub<int32_t> front = queue.AllocTensor<int32_t>(), back = queue.AllocTensor<int32_t>();
  fill(front, 0, bytes / 4);
  fill(back, 0, bytes / 4);
  queue.FreeTensor(front);
  queue.FreeTensor(back);
}

}  // namespace ascend_ragged::vec
