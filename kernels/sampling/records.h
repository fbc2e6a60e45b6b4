// Reads the records that a row's slices left in GM.
#pragma once

#include "../common/record_window.h"
#include "arguments.h"

namespace ascend_ragged::sampling {

class Records {
 public:
  __aicore__ inline Records(TPipe& pipe, int32_t slices)
      : slices_(slices), folding_(scratch<float>(pipe, kFoldWords)), window_(pipe, 128) {}

  // Combines every slice's record of `pitch` words, and returns the first `count`.
  __aicore__ inline void fold(float* to, int32_t count, const Gm<float>& records, int32_t pitch,
                              bool by_max) {
    const int32_t batch = kFoldWords / pitch;
    for (int32_t first = 0; first < slices_; first += batch) {
      const int32_t loaded = smaller(slices_ - first, batch);
      order<HardEvent::S_MTE2>();
      load(folding_, records[first * pitch], loaded * pitch);
      order<HardEvent::MTE2_V>();
      for (int32_t rows = loaded; rows > 1; rows -= rows / 2) {
        const Ub<float> upper = folding_[(rows - rows / 2) * pitch];
        if (by_max) {
          vec::max(folding_, folding_, upper, rows / 2 * pitch);
        } else {
          vec::add(folding_, folding_, upper, rows / 2 * pitch);
        }
      }
      order<HardEvent::V_S>();
      for (int32_t i = 0; i < count; ++i) {
        const float value = folding_.GetValue(i);
        if (first == 0 || (by_max && (value > to[i] || value != value))) {
          to[i] = value;
        } else if (!by_max) {
          to[i] += value;
        }
      }
    }
  }

  // For records of one block: open, then read any slice's words.
  __aicore__ inline void open(const Gm<float>& records) { window_.open(records, slices_); }
  __aicore__ inline float word(int32_t slice, int32_t word) { return window_.word(slice, word); }

 private:
  static constexpr int32_t kFoldWords = 2048;

  int32_t slices_;
  Ub<float> folding_;
  RecordWindow<float> window_;
};

}  // namespace ascend_ragged::sampling
