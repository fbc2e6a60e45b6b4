// Reads slices of logits one ahead of their use, as padded runs of float32.
#pragma once

#include "arguments.h"

namespace ascend_ragged::sampling {

class Slices {
 public:
  __aicore__ inline Slices(TPipe& pipe, const Arguments& args)
      : args_(args), x_(scratch<float>(pipe, args.capacity())) {
    pipe.InitBuffer(queue_, 2, args.capacity() * bytes_of(args.type));
  }

  // Slices are numbered through all the rows. `next` is the one wanted after this, or -1.
  __aicore__ inline void advance(int64_t item, int64_t next) {
    if (item != fetched_) fetch(item);
    if (next >= 0) fetch(next);
    fetched_ = next;
    const auto slice = static_cast<int32_t>(item % args_.slices);
    first_ = slice * args_.slice_length;
    take(args_.length_of(slice));
  }

  // In place of a slice, reads the groups of a row that begin at `starts`, which rise.
  __aicore__ inline void gather(int64_t row, const int32_t* starts, int32_t groups) {
    const int32_t size = bytes_of(args_.type);
    const Gm<uint8_t> logits = args_.slice_in(args_.logits, row, 0);
    Ub<uint8_t> raw = queue_.AllocTensor<uint8_t>();
    int32_t length = 0;
    for (int32_t i = 0; i < groups; ++i) {
      starts_[i] = starts[i];
      const int32_t own = fitting(args_.vocabulary - starts[i], kRepeatWords);
      load(raw[length * size], logits[starts[i] * size], own * size);
      length += own;
    }
    queue_.EnQue(raw);
    first_ = -1;
    take(length);
  }

  __aicore__ inline const Ub<float>& x() const { return x_; }
  __aicore__ inline int32_t count() const { return count_; }
  __aicore__ inline int32_t token_at(int32_t position) const {
    if (first_ >= 0) return first_ + position;
    return starts_[position / kRepeatWords] + position % kRepeatWords;
  }

 private:
  __aicore__ inline void take(int32_t length) {
    count_ = round_up(length, kRepeatWords);
    Ub<uint8_t> raw = queue_.DeQue<uint8_t>();
    if (length < count_) vec::fill(x_[count_ - kRepeatWords], minus_infinity(), kRepeatWords);
    if (args_.type == FloatType::kFloat32) {
      vec::copy(x_, as<float>(raw), length);
    } else {
      widen(raw, args_.type, x_, length);
    }
    queue_.FreeTensor(raw);
  }

  __aicore__ inline void fetch(int64_t item) {
    const int32_t slice = static_cast<int32_t>(item % args_.slices);
    Ub<uint8_t> raw = queue_.AllocTensor<uint8_t>();
    load(raw, args_.slice_in(args_.logits, item / args_.slices, slice),
         args_.length_of(slice) * bytes_of(args_.type));
    queue_.EnQue(raw);
  }

  const Arguments& args_;
  InQueue queue_;
  Ub<float> x_;
  int64_t fetched_ = -1;
  int32_t count_ = 0;
  int32_t first_ = 0;  // The first token of the slice in hand, or -1 for groups.
  int32_t starts_[kMostGroups];
};

}  // namespace ascend_ragged::sampling
