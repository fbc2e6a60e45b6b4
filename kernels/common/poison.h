// Makes a whole result NaN, or -1 for integers, to show that an input held a bad value.
#pragma once

#include "vector.h"

namespace ascend_ragged {

// Every core calls this, and writes its share. With all bits set, each float type is NaN.
__aicore__ inline void poison(TPipe& pipe, GM_ADDR result, int64_t bytes) {
  constexpr int32_t kWords = kLineBytes;
  if (bytes == 0 || result == nullptr) return;
  const Ub<int32_t> ones = scratch<int32_t>(pipe, kWords);
  vec::fill(ones, -1, kWords);
  order<HardEvent::V_MTE3>();
  const Share share = own_share(ceil_div(bytes, 4 * kWords));
  for (int64_t at = share.begin * 4 * kWords; at < share.end * 4 * kWords; at += 4 * kWords) {
    store(global<uint8_t>(result)[at], as<uint8_t>(ones), fitting(bytes - at, 4 * kWords));
  }
}

}  // namespace ascend_ragged
