// Scalar reads from a table of small records in GM, which is fetched a window at a time.
#pragma once

#include "memory.h"

namespace ascend_ragged {

template <typename T>
class RecordWindow {
 public:
  __aicore__ inline RecordWindow(TPipe& pipe, int32_t capacity)
      : window_(scratch<T>(pipe, capacity * kBlockWords)), capacity_(capacity) {}

  // `count` records of `words` 32-bit words, at most a block, lie `stride` words apart.
  __aicore__ inline void open(const Gm<T>& records, int64_t count, int32_t words = kBlockWords,
                              int32_t stride = kBlockWords) {
    records_ = records;
    count_ = count;
    words_ = words;
    stride_ = stride;
    loaded_ = -1;
  }

  __aicore__ inline T word(int64_t record, int32_t word) {
    const int64_t first = record / capacity_ * capacity_;
    if (first != loaded_) {
      loaded_ = first;
      const int32_t records = fitting(count_ - first, capacity_);
      order<HardEvent::S_MTE2>();
      if (stride_ == kBlockWords) {
        load(window_, records_[first * stride_], records * stride_);
      } else {
        load_rows(window_, records_[first * stride_], records, words_, stride_);
      }
      order<HardEvent::MTE2_S>();
    }
    return window_.GetValue(static_cast<int32_t>(record - first) * kBlockWords + word);
  }

 private:
  Ub<T> window_;
  Gm<T> records_;
  int64_t count_ = 0, loaded_ = -1;
  int32_t capacity_, words_ = 0, stride_ = 0;
};

}  // namespace ascend_ragged
