// Copies rows between slots in UB and any places in GM.
#pragma once

#include "vector.h"

namespace ascend_ragged {

enum class Direction { kLoad, kStore };

// A copy's second burst is nearly free, so two rows share one where the later lies further on.
template <Direction kDirection>
class ScatteredRows {
 public:
  // Slots lie `pitch` bytes apart, which is a whole number of blocks.
  __aicore__ inline ScatteredRows(const Ub<uint8_t>& slots, const Gm<uint8_t>& matrix,
                                  int32_t row_bytes, int32_t pitch)
      : slots_(slots), matrix_(matrix), row_bytes_(row_bytes), pitch_(pitch) {}

  // Slots come in rising order, and `flush` follows the last.
  __aicore__ inline void copy(int32_t slot, int64_t byte) {
    constexpr int64_t kLongestGap = 0xFFFFFFFF;
    const int64_t gap = byte - byte_ - row_bytes_;
    if (slot_ >= 0 && gap >= 0 && gap <= kLongestGap) {
      issue(2, static_cast<uint32_t>(gap), ((slot - slot_) * pitch_ - row_bytes_) / kBlockBytes);
      return;
    }
    flush();
    slot_ = slot;
    byte_ = byte;
  }

  __aicore__ inline void flush() {
    if (slot_ >= 0) issue(1, 0, 0);
  }

 private:
  __aicore__ inline void issue(uint16_t rows, uint32_t gm_gap, uint32_t ub_gap) {
    if constexpr (kDirection == Direction::kLoad) {
      AscendC::DataCopyPad(slots_[slot_ * pitch_], matrix_[byte_],
                           AscendC::DataCopyExtParams(rows, row_bytes_, gm_gap, ub_gap, 0),
                           zeros_after<uint8_t>(row_bytes_));
    } else {
      AscendC::DataCopyPad(matrix_[byte_], slots_[slot_ * pitch_],
                           AscendC::DataCopyExtParams(rows, row_bytes_, ub_gap, gm_gap, 0));
    }
    slot_ = -1;
  }

  Ub<uint8_t> slots_;
  Gm<uint8_t> matrix_;
  int32_t row_bytes_, pitch_;
  int32_t slot_ = -1;  // Of the row that waits for a partner, if any.
  int64_t byte_ = 0;
};

// Where Gather finds the words of `count` integers that were each loaded into a block.
__aicore__ inline void offsets_in_blocks(const Ub<int32_t>& to, const Ub<int32_t>& iota,
                                         const Ub<int32_t>& spare, const Integers& array,
                                         int32_t count) {
  const int32_t width = array.words_each(), words = width * count;
  vec::shift_right(spare, iota, width - 1, words);
  vec::mul(spare, spare, kBlockWords - width, words);
  vec::add(to, iota, spare, words);
  vec::mul(to, to, 4, words);
}

using RowLoader = ScatteredRows<Direction::kLoad>;
using RowStorer = ScatteredRows<Direction::kStore>;

}  // namespace ascend_ragged
