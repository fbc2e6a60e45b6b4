// A strip's slots, a batch at a time, without those that do not count. The next batch's ids load
// while this one's rows do. A graph comes from the caller, so every id is kept within its tensor.
#pragma once

#include "../common/vector.h"
#include "launch.h"

namespace ascend_ragged::attention {

class Slots {
 public:
  __aicore__ inline Slots(TPipe& pipe, const Launch& args)
      : args_(args),
        nodes_(vec::zeros<int32_t>(pipe, 2 * kSlotBatch + kBlockWords)),
        numbers_(vec::zeros<int32_t>(pipe, 2 * kSlotBatch)),
        neighbours_(vec::zeros<int32_t>(pipe, kSlotBatch)),
        spare_(vec::zeros<int32_t>(pipe, kSlotBatch)),
        counted_(vec::new_mask(pipe, kSlotBatch)),
        is_loop_(vec::new_mask(pipe, kSlotBatch)) {
    pipe.InitBuffer(ids_, 1, 3 * 4 * kSlotBatch);
  }

  __aicore__ inline int32_t node_at(int64_t slot) const {
    return larger(smaller(global<int32_t>(args_.slots).GetValue(slot), args_.nodes - 1), 0);
  }

  __aicore__ inline void start(int64_t begin, int64_t end) {
    next_ = begin;
    end_ = end;
    count_ = 0;
    request_batch();
  }

  __aicore__ inline int32_t count() const { return count_; }
  // These two last through the next batch.
  __aicore__ inline Ub<int32_t> nodes() const { return nodes_[half_]; }
  __aicore__ inline Ub<int32_t> numbers() const { return numbers_[half_]; }
  __aicore__ inline const Ub<int32_t>& neighbours() const { return neighbours_; }

  // Starts loading the ids of the next batch, unless that has been done.
  __aicore__ inline void request_batch() {
    if (requested_ > 0 || next_ == end_) return;
    requested_ = fitting(end_ - next_, kSlotBatch);
    const Ub<int32_t> raw = ids_.AllocTensor<int32_t>();
    for (int32_t row = 0; row < 3; ++row) {
      load(raw[row * kSlotBatch], global<int32_t>(args_.slots)[row * args_.slot_count + next_],
           requested_);
    }
    ids_.EnQue(raw);
    next_ += requested_;
  }

  // Moves on to the next batch that has any edges. At the end of the strip, the count is 0.
  __aicore__ inline void next_batch() {
    half_ = kSlotBatch - half_;
    for (count_ = 0; count_ == 0 && requested_ > 0;) {
      Ub<int32_t> raw = ids_.DeQue<int32_t>();
      order<HardEvent::S_V>();
      take(raw, raw[kSlotBatch], raw[2 * kSlotBatch]);
      ids_.FreeTensor(raw);
      requested_ = 0;
      if (count_ == 0) request_batch();
    }
  }

 private:
  // With self-loops, those in the index give way to the added ones. Otherwise those are left out.
  __aicore__ inline void take(const Ub<int32_t>& nodes, const Ub<int32_t>& neighbours,
                              const Ub<int32_t>& numbers) {
    const int32_t loaded = requested_, words = vec::mask_words(loaded);
    if (loaded % kRepeatWords != 0) {
      for (int32_t row = 0; row < 3; ++row) vec::pad(nodes[row * kSlotBatch], 0, loaded);
    }
    vec::clamp(spare_, numbers, 0, args_.edges - 1, round_up(loaded, kRepeatWords));
    vec::equal(counted_, spare_, numbers, loaded);
    if (args_.self_loops) {
      vec::equal(is_loop_, nodes, neighbours, loaded);
      vec::bit_and(counted_, counted_, is_loop_, words);
      vec::bit_not(counted_, counted_, words);
    }
    count_ = vec::compress(neighbours_, neighbours, counted_, loaded);
    if (count_ == 0) return;
    vec::compress(spare_, nodes, counted_, loaded);
    vec::clamp(this->nodes(), spare_, 0, args_.nodes - 1, count_);
    vec::compress(spare_, numbers, counted_, loaded);
    vec::clamp(this->numbers(), spare_, 0, static_cast<int32_t>(args_.slot_count - 1), count_);
  }

  const Launch& args_;
  Ub<int32_t> nodes_, numbers_, neighbours_, spare_;
  vec::Mask counted_, is_loop_;
  InQueue ids_;
  int64_t next_ = 0, end_ = 0;
  int32_t count_ = 0, requested_ = 0;
  int32_t half_ = 0;  // Where this batch lies in the first two buffers.
};

}  // namespace ascend_ragged::attention
