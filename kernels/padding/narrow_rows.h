// Rearranges rows of a few bytes within UB, where a copy for each run of them would be too dear.
#pragma once

#include "integers.h"

namespace ascend_ragged::padding {

class NarrowRows {
 public:
  // `most_rows` is how many may be staged at once.
  __aicore__ inline NarrowRows(TPipe& pipe, GM_ADDR to, GM_ADDR from, int64_t row_bytes,
                               int32_t most_rows)
      : pipe_(pipe),
        to_(global<uint8_t>(to)),
        from_(global<uint8_t>(from)),
        row_bytes_(row_bytes <= kNarrowRowBytes && row_bytes % 2 == 0
                       ? static_cast<int32_t>(row_bytes)
                       : 0),
        unit_(row_bytes % 4 == 0 ? 4 : 2),
        most_rows_(most_rows) {}

  // Whether `rows` rows in `runs` runs are better moved here.
  __aicore__ inline bool suits(int32_t runs, int64_t rows) const {
    return row_bytes_ > 0 && runs > 32 && 8 * runs > rows;
  }

  __aicore__ inline void stage(int64_t first_row, int32_t rows) {
    if (!ready_) prepare();
    order<HardEvent::V_MTE2>();
    load(staged_[kBlockBytes], from_[first_row * row_bytes_], rows * row_bytes_);
    order<HardEvent::MTE2_V>();
  }

  // Output row `row + i` becomes staged row `picks[i]`, or zeros for -1. Uses up `picks`.
  __aicore__ inline void write(int64_t row, const Ub<int32_t>& picks, int32_t rows) {
    vec::mul(picks, picks, row_bytes_, rows);
    const int32_t row_units = row_bytes_ / unit_, at_once = kUnits / row_units;
    for (int32_t done = 0; done < rows; done += at_once) {
      const int32_t units = smaller(rows - done, at_once) * row_units;
      vec::gather(offsets_, picks, row_of_, 4 * done, units);
      vec::add(offsets_, offsets_, within_, units);
      Ub<uint8_t> out = out_.AllocTensor<uint8_t>();
      if (unit_ == 4) {
        vec::gather(as<uint32_t>(out), as<uint32_t>(staged_), offsets_, 0, units);
      } else {
        vec::gather(as<uint16_t>(out), as<uint16_t>(staged_), offsets_, 0, units);
      }
      out_.EnQue(out);
      out = out_.DeQue<uint8_t>();
      store(to_[(row + done) * row_bytes_], out, units * unit_);
      out_.FreeTensor(out);
    }
  }

 private:
  static constexpr int32_t kUnits = 1024;

  // Most calls have long runs, and never get here.
  __aicore__ inline void prepare() {
    ready_ = true;
    staged_ = scratch<uint8_t>(pipe_, kBlockBytes + most_rows_ * row_bytes_);
    vec::fill(as<int32_t>(staged_), 0, kBlockWords);
    pipe_.InitBuffer(out_, 2, kUnits * unit_);
    offsets_ = scratch<int32_t>(pipe_, kUnits);
    row_of_ = scratch<int32_t>(pipe_, kUnits);
    within_ = vec::new_iota(pipe_, kUnits);
    vec::quotients(row_of_, within_, row_bytes_ / unit_, kUnits);
    vec::mul(within_, within_, unit_, kUnits);
    vec::mul(offsets_, row_of_, row_bytes_, kUnits);
    vec::sub(within_, within_, offsets_, kUnits);
    vec::add(within_, within_, kBlockBytes, kUnits);
    vec::mul(row_of_, row_of_, 4, kUnits);
  }

  TPipe& pipe_;
  Gm<uint8_t> to_, from_;
  int32_t row_bytes_;  // 0 unless the rows are narrow.
  int32_t unit_, most_rows_;
  bool ready_ = false;
  Ub<uint8_t> staged_;
  // For each unit of a piece of output: its row times 4, and its byte in the first staged row.
  Ub<int32_t> row_of_, within_, offsets_;
  OutQueue out_;
};

}  // namespace ascend_ragged::padding
