// Moves rows from GM to GM, a run of consecutive ones at a time.
#pragma once

#include "../common/word_reader.h"
#include "filler.h"
#include "integers.h"

namespace ascend_ragged::padding {

// values[position + i] == value + i for i < count.
struct Run {
  int32_t position, value, count;
};

// Splits a tile into runs. The scalar unit then reads two words for each, in pairs.
class Runs {
 public:
  __aicore__ inline Runs(TPipe& pipe, Lanes& lanes)
      : lanes_(lanes),
        expected_(vec::zeros<int32_t>(pipe, kTile)),
        positions_(vec::zeros<int32_t>(pipe, kTile)),
        values_(vec::zeros<int32_t>(pipe, kTile)),
        starts_(vec::new_mask(pipe, kTile)),
        position_reader_(positions_),
        value_reader_(values_) {}

  // Returns their number. No value is the lowest int32 or the highest.
  __aicore__ inline int32_t find(const Ub<int32_t>& values, int32_t count) {
    lanes_.shift(expected_, values, 1, 0x7FFFFFFE, count);
    vec::add(expected_, expected_, 1, count);
    vec::equal(starts_, values, expected_, count);
    vec::bit_not(starts_, starts_, vec::mask_words(count));
    order<HardEvent::S_V>();
    vec::compress(values_, values, starts_, count);
    runs_ = vec::compress(positions_, lanes_.iota(), starts_, count);
    order<HardEvent::V_S>();
    count_ = count;
    next_ = 0;
    position_reader_ = WordReader(positions_, runs_);
    value_reader_ = WordReader(values_, runs_);
    position_ = 0;
    return runs_;
  }

  __aicore__ inline Run next() {
    const int32_t first = position_;
    const int32_t value = value_reader_.at(next_++);
    position_ = next_ < runs_ ? position_reader_.at(next_) : count_;
    return {first, value, position_ - first};
  }

 private:
  Lanes& lanes_;
  Ub<int32_t> expected_, positions_, values_;
  vec::Mask starts_;
  WordReader position_reader_, value_reader_;
  int32_t runs_ = 0, count_ = 0, next_ = 0, position_ = 0;
};

// Writes this core's share of the output's bytes, and ignores whatever lies outside it.
class RowMover {
 public:
  __aicore__ inline RowMover(TPipe& pipe, GM_ADDR to, GM_ADDR from, int64_t rows, int64_t row_bytes,
                             int64_t share)
      : filler_(pipe),
        to_(to),
        from_(from),
        row_bytes_(row_bytes),
        begin_(AscendC::GetBlockIdx() * share),
        end_(smaller(begin_ + share, rows * row_bytes)) {
    pipe.InitBuffer(buffers_, kBuffers, kBufferBytes);
  }

  __aicore__ inline int64_t first_row() const { return begin_ / row_bytes_; }
  __aicore__ inline int64_t end_row() const { return ceil_div(end_, row_bytes_); }
  __aicore__ inline int64_t own_bytes() const { return end_ - begin_; }
  __aicore__ inline bool is_narrow() const { return row_bytes_ <= kNarrowRowBytes; }
  __aicore__ inline Filler& filler() { return filler_; }

  __aicore__ inline void fill(int64_t row, int64_t rows) {
    filler_.fill(to_, larger(row * row_bytes_, begin_), smaller((row + rows) * row_bytes_, end_));
  }

  __aicore__ inline void copy(int64_t row, int64_t source_row, int64_t rows) {
    const int64_t distance = (source_row - row) * row_bytes_;
    const int64_t end = smaller((row + rows) * row_bytes_, end_);
    for (int64_t at = larger(row * row_bytes_, begin_); at < end; at += kBufferBytes) {
      const int32_t bytes = fitting(end - at, kBufferBytes);
      if (pieces_ == kPieces || used_ + bytes > kBufferBytes) flush();
      if (pieces_ == 0) buffer_ = buffers_.AllocTensor<uint8_t>();
      load(buffer_[used_], global<uint8_t>(from_)[at + distance], bytes);
      targets_[pieces_] = at;
      sizes_[pieces_++] = bytes;
      used_ += round_up(bytes, kBlockBytes);
    }
  }

  // Like `copy`, for rows that may have been written before. The later write stands.
  __aicore__ inline void overwrite(int64_t row, int64_t source_row, int32_t rows) {
    overwrites_ = true;
    if (rows > kPieces / 4 || row_bytes_ > kBufferBytes) {
      flush();
      copy(row, source_row, rows);
      flush();
      return;
    }
    for (int32_t i = 0; i < rows; ++i) {
      const uint64_t bit = uint64_t{1} << (row + i) % 64;
      if (waiting_rows_ & bit) cancel(larger((row + i) * row_bytes_, begin_));
      copy(row + i, source_row + i, 1);
      waiting_rows_ |= bit;
    }
  }

  // Short runs share a buffer, so that they also share the wait for their data.
  __aicore__ inline void flush() {
    if (pieces_ == 0) return;
    buffers_.EnQue(buffer_);
    buffer_ = buffers_.DeQue<uint8_t>();
    if (overwrites_) AscendC::PipeBarrier<PIPE_MTE3>();  // Stores need not finish in order.
    for (int32_t piece = 0, at = 0; piece < pieces_; ++piece) {
      if (targets_[piece] != kCancelled) {
        store(global<uint8_t>(to_)[targets_[piece]], buffer_[at], sizes_[piece]);
      }
      at += round_up(sizes_[piece], kBlockBytes);
    }
    buffers_.FreeTensor(buffer_);
    pieces_ = used_ = 0;
    waiting_rows_ = 0;
  }

 private:
  static constexpr int32_t kBuffers = 4;
  static constexpr int32_t kBufferBytes = 8192;
  static constexpr int32_t kPieces = 32;
  static constexpr int64_t kCancelled = -1;

  __aicore__ inline void cancel(int64_t target) {
    for (int32_t piece = 0; piece < pieces_; ++piece) {
      if (targets_[piece] == target) targets_[piece] = kCancelled;
    }
  }

  Filler filler_;
  GM_ADDR to_;
  GM_ADDR from_;
  int64_t row_bytes_, begin_, end_;
  AscendC::TQueBind<AscendC::TPosition::VECIN, AscendC::TPosition::VECOUT, 1> buffers_;
  Ub<uint8_t> buffer_;
  int64_t targets_[kPieces];
  int32_t sizes_[kPieces];
  int32_t pieces_ = 0, used_ = 0;
  bool overwrites_ = false;
  uint64_t waiting_rows_ = 0;  // A bit for each row in the buffer, modulo 64.
};

}  // namespace ascend_ragged::padding
