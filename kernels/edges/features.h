// The shape of a row of features, [heads, depth], and of the chunks that it is cut into.
#pragma once

#include "../common/floats.h"
#include "tiling.h"

namespace ascend_ragged::device {

struct Chunk {
  int64_t first_head;
  int64_t first_column;
  int32_t heads, depth;
  bool begins_heads, ends_heads;

  __aicore__ inline int32_t columns() const { return heads * depth; }
};

struct Features {
  int64_t heads, depth;
  int32_t chunk_heads, chunk_depth;
  FloatType type;

  __aicore__ inline int32_t size() const { return bytes_of(type); }
  __aicore__ inline int64_t row_bytes() const { return heads * depth * size(); }
  __aicore__ inline int64_t parts() const { return ceil_div<int64_t>(depth, chunk_depth); }
  __aicore__ inline int64_t chunks() const {
    return ceil_div<int64_t>(heads, chunk_heads) * parts();
  }
  // Elements from one row to the next in UB, for rows of `count`.
  __aicore__ inline int32_t pitch_for(int32_t count) const {
    return round_up(count, kBlockBytes / size());
  }
  __aicore__ inline int32_t widest_pitch() const { return pitch_for(chunk_heads * chunk_depth); }
  __aicore__ inline int32_t widest_bytes() const { return chunk_heads * chunk_depth * size(); }

  __aicore__ inline Chunk chunk(int64_t number) const {
    const int64_t head = number / parts() * chunk_heads, within = number % parts() * chunk_depth;
    return {head,
            head * depth + within,
            fitting(heads - head, chunk_heads),
            fitting(depth - within, chunk_depth),
            within == 0,
            within + chunk_depth >= depth};
  }

  __aicore__ inline Gm<uint8_t> columns_in(GM_ADDR matrix, const Chunk& chunk) const {
    return global<uint8_t>(matrix)[chunk.first_column * size()];
  }
};

// Reads an array of ids in order, a batch at a time.
class IdWindow {
 public:
  __aicore__ inline IdWindow(TPipe& pipe, const Integers& ids)
      : ids_(ids), batch_(scratch<int32_t>(pipe, 2 * edges::kIdBatch)) {}

  // Nothing from `end` on is read.
  __aicore__ inline int64_t at(int64_t i, int64_t end) {
    if (i < first_ || i >= first_ + count_) {
      first_ = i;
      count_ = fitting(end - i, edges::kIdBatch);
      order<HardEvent::S_MTE2>();
      ids_.load_to(batch_, first_, count_);
      order<HardEvent::MTE2_S>();
    }
    const int32_t slot = static_cast<int32_t>(i - first_);
    return ids_.is_64_bit() ? as<int64_t>(batch_).GetValue(slot) : batch_.GetValue(slot);
  }

 private:
  Integers ids_;
  Ub<int32_t> batch_;
  int64_t first_ = 0;
  int32_t count_ = 0;
};

}  // namespace ascend_ragged::device
