// Whole-vector loads from anywhere in a tensor.
#pragma once

#include "csrc/cpu/runtime/simd/formats.h"
#include "csrc/cpu/runtime/simd/views.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

// A load runs on into the next row, which is cheaper than a masked one. Only at the tensor's end
// does it have to be cut short.
template <typename Format>
class Reader {
 public:
  using Real = typename Format::Real;
  using Stored = typename Format::Stored;

  explicit Reader(Elements elements)
      : data_(static_cast<const Stored*>(elements.data)), count_(elements.count) {}

  SIMD_INLINE Vector<Real> at(int64_t i) const {
    if (__builtin_expect(i + kLanes<Real> > count_, 0)) return at_the_end(i);
    return load_widened<Format>(data_ + i, kLanes<Real>);
  }

  SIMD_INLINE void prefetch(int64_t i, int64_t count) const {
    for (int64_t at = 0; at < count; at += 64 / sizeof(Stored)) __builtin_prefetch(data_ + i + at);
  }

 private:
  __attribute__((noinline)) Vector<Real> at_the_end(int64_t i) const {
    return load_widened<Format>(data_ + i, static_cast<int>(count_ - i));
  }

  const Stored* data_;
  int64_t count_;
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
