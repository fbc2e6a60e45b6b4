// Reads slices of logits one ahead of their use, as padded runs of float32.
#pragma once

#include "arguments.h"

namespace ascend_ragged::sampling {

class Slices {
 public:
  __aicore__ inline Slices(TPipe& pipe, const Arguments& args)
      : args_(args), x_(scratch<float>(pipe, args.slice_length)) {
    pipe.InitBuffer(queue_, 2, args.slice_length * bytes_of(args.type));
  }

  // Slices are numbered through all the rows. `next` is the one wanted after this, or -1.
  __aicore__ inline void advance(int64_t item, int64_t next) {
    if (item != fetched_) fetch(item);
    if (next >= 0) fetch(next);
    fetched_ = next;
    const int32_t length = args_.length_of(static_cast<int32_t>(item % args_.slices));
    count_ = round_up(length, kRepeatWords);
    Ub<uint8_t> raw = queue_.DeQue<uint8_t>();
    vec::fill(x_[count_ - kRepeatWords], minus_infinity(), kRepeatWords);
    if (args_.type == FloatType::kFloat32) {
      vec::copy(x_, as<float>(raw), length);
    } else {
      widen(raw, args_.type, x_, length);
    }
    queue_.FreeTensor(raw);
  }

  __aicore__ inline const Ub<float>& x() const { return x_; }
  __aicore__ inline int32_t count() const { return count_; }

 private:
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
};

}  // namespace ascend_ragged::sampling
