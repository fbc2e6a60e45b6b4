// Writes a repeating 16-byte pattern to GM.
#pragma once

#include "../common/vector.h"

namespace ascend_ragged::padding {

class Filler {
 public:
  __aicore__ inline explicit Filler(TPipe& pipe) : pattern_(scratch<int32_t>(pipe, kWords)) {}

  __aicore__ inline void choose(int64_t low, int64_t high) {
    if (ready_) AscendC::PipeBarrier<PIPE_ALL>();
    ready_ = false;
    low_ = low;
    high_ = high;
  }

  __aicore__ inline void fill(GM_ADDR to, int64_t begin_byte, int64_t end_byte) {
    for (int64_t at = begin_byte; at < end_byte; at += 4 * kWords) {
      if (!ready_) prepare();
      store(global<uint8_t>(to)[at], as<uint8_t>(pattern_), fitting(end_byte - at, 4 * kWords));
    }
  }

 private:
  static constexpr int32_t kWords = 4096;

  __aicore__ inline void prepare() {
    const int32_t word = static_cast<int32_t>(low_);
    if (low_ == high_ && word == static_cast<int32_t>(low_ >> 32)) {
      vec::fill(pattern_, word, kWords);
    } else {
      for (int32_t i = 0; i < 4; ++i) as<int64_t>(pattern_).SetValue(i, i % 2 ? high_ : low_);
      order<HardEvent::S_V>();
      order<HardEvent::S_MTE3>();
      for (int32_t done = kBlockWords; done < kWords; done *= 2) {
        vec::copy(pattern_[done], pattern_, done);
      }
    }
    order<HardEvent::V_MTE3>();
    ready_ = true;
  }

  Ub<int32_t> pattern_;
  int64_t low_ = 0, high_ = 0;
  bool ready_ = false;
};

}  // namespace ascend_ragged::padding
