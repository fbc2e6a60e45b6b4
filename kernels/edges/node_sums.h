// Adds up a strip's messages by target. A window of consecutive nodes is summed in UB and written
// as one run. The strip's first and last targets may have edges elsewhere, so they go to partials.
#pragma once

#include "aggregate_arguments.h"

namespace ascend_ragged::device {

class NodeSums {
 public:
  __aicore__ inline NodeSums(TPipe& pipe, const AggregateArguments& args)
      : args_(args), window_rows_(args.tile_edges) {
    const int32_t pitch = args.features.widest_pitch();
    window_ = scratch<float>(pipe, window_rows_ * pitch);
    ends_ = scratch<float>(pipe, 2 * pitch);
    carry_ = scratch<float>(pipe, pitch);
    pipe.InitBuffer(out_, 1, window_rows_ * pitch * args.features.size());
  }

  __aicore__ inline void start(const Chunk& chunk, int32_t first_target, int32_t last_target) {
    chunk_ = chunk;
    pitch_ = args_.features.pitch_for(chunk.columns());
    first_target_ = first_target;
    last_target_ = last_target;
    target_ = kNoTarget;
    order<HardEvent::MTE3_V>();
    vec::fill(ends_, 0, 2 * pitch_);
  }

  // `count` messages for one target. Targets come in order, and each one's come together.
  __aicore__ inline void add(int32_t target, const Ub<float>& messages, int32_t count) {
    if (target == kNoTarget) return;
    if (target != target_) {
      close_target();
      open_target(target);
    } else if (terms_ >= kTermsPerCarry) {
      carry_over();
    }
    add_rows(row_, messages, count, pitch_);
    terms_ += count;
  }

  __aicore__ inline void finish(const Gm<float>& partials) {
    close_target();
    write_window();
    order<HardEvent::V_MTE3>();
    store(partials, ends_, 2 * pitch_);
  }

  // Writes rows of float32 sums to the result.
  __aicore__ inline void write(const Chunk& chunk, int64_t first_node, const Ub<float>& sums,
                               int32_t rows) {
    const Features& features = args_.features;
    const int32_t pitch = features.pitch_for(chunk.columns()),
                  bytes = chunk.columns() * features.size();
    Ub<uint8_t> raw = out_.AllocTensor<uint8_t>();
    vec::barrier();
    narrow_or_copy(raw, features.type, sums, rows * pitch);
    out_.EnQue(raw);
    raw = out_.DeQue<uint8_t>();
    const Gm<uint8_t> to = features.columns_in(args_.out, chunk)[first_node * features.row_bytes()];
    if (pitch * features.size() == features.row_bytes() && bytes == features.row_bytes()) {
      store(to, raw, rows * bytes);
    } else {
      store_rows(to, raw, rows, bytes, features.row_bytes());
    }
    out_.FreeTensor(raw);
  }

 private:
  static constexpr int32_t kTermsPerCarry = 64;

  __aicore__ inline void open_target(int32_t target) {
    target_ = target;
    terms_ = 0;
    if (target == first_target_ || target == last_target_) {
      row_ = ends_[target == first_target_ ? 0 : pitch_];
      return;
    }
    if (lowest_ < 0 || target < window_first_ || target >= window_first_ + window_rows_) {
      write_window();
      window_first_ = args_.permuted ? target - window_rows_ + 1 : target;
      lowest_ = highest_ = target;
      vec::fill(window_, 0, window_rows_ * pitch_);
    }
    lowest_ = smaller(lowest_, target);
    highest_ = larger(highest_, target);
    row_ = window_[(target - window_first_) * pitch_];
  }

  // Summing in two levels keeps a hub accurate.
  __aicore__ inline void carry_over() {
    if (!carries_) vec::fill(carry_, 0, pitch_);
    vec::add(carry_, carry_, row_, pitch_);
    vec::fill(row_, 0, pitch_);
    carries_ = true;
    terms_ = 0;
  }

  __aicore__ inline void close_target() {
    if (!carries_) return;
    vec::barrier();
    vec::add(row_, row_, carry_, pitch_);
    carries_ = false;
  }

  __aicore__ inline void write_window() {
    if (lowest_ >= 0)
      write(chunk_, lowest_, window_[(lowest_ - window_first_) * pitch_], highest_ - lowest_ + 1);
    lowest_ = -1;
  }

  const AggregateArguments& args_;
  Chunk chunk_ = {};
  int32_t window_rows_, pitch_ = 0;
  int32_t first_target_ = 0, last_target_ = 0, target_ = kNoTarget, terms_ = 0;
  int32_t window_first_ = 0, lowest_ = -1, highest_ = 0;  // The window is empty if lowest_ < 0.
  bool carries_ = false;
  Ub<float> window_, ends_, carry_, row_;
  OutQueue out_;
};

}  // namespace ascend_ragged::device
