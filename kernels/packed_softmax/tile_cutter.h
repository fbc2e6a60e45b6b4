// Cuts a core's rows into tiles, and hands them out one at a time.
#pragma once

#include "sequences.h"
#include "short_rows.h"

namespace ascend_ragged::packed_softmax {

// The runs of consecutive rows that a core's part of a block stands for.
class RowRuns {
 public:
  // Causal rows grow down a head, so shares count them `from_both_ends` in turn.
  __aicore__ inline void start(const BlockRows& block, bool from_both_ends) {
    block_ = block;
    from_both_ends_ = from_both_ends;
  }

  // A run may be empty.
  __aicore__ inline bool next(int64_t& first_row, int64_t& end_row) {
    if (block_.first >= block_.end) return false;
    if (!from_both_ends_) {
      first_row = block_.first;
      end_row = block_.first = block_.end;
      return true;
    }
    const int64_t length = block_.length, first = block_.first % length;
    const int64_t head = block_.first - first, end = smaller(block_.end - head, length);
    first_row = head + (top_given_ ? length - end / 2 : (first + 1) / 2);
    top_given_ = !top_given_ && end < length;  // At the head's end, its top and bottom runs meet.
    end_row = head + (top_given_ ? (end + 1) / 2 : length - first / 2);
    if (!top_given_) block_.first = head + length;
    return true;
  }

 private:
  BlockRows block_ = {};
  bool from_both_ends_ = false, top_given_ = false;
};

class TileCutter {
 public:
  __aicore__ inline TileCutter(TPipe& pipe, const Settings& settings, Sequences& blocks)
      : settings_(settings), blocks_(blocks), short_runs_(pipe, settings) {}

  // False at the end of the share.
  __aicore__ inline bool next(Tile& tile) {
    while (find_rows() && fits_batch()) batch_rows();
    if (short_runs_.elements() > 0) {
      tile = flat_tile(settings_, Step::kShortRows, batch_offset_, short_runs_.elements());
      tile.batch = short_runs_.finish();
      return true;
    }
    if (row_ >= end_row_) return false;
    tile = length_ > settings_.tile ? cut_long_row() : cut_whole_rows();
    return true;
  }

 private:
  __aicore__ inline bool find_rows() {
    while (row_ >= end_row_) {
      if (runs_.next(row_, end_row_)) continue;
      BlockRows block = {};
      if (!blocks_.next(block)) return false;
      offset_ = block.offset;
      length_ = static_cast<int32_t>(block.length);
      runs_.start(block, settings_.causal && length_ > 2 * kRepeatWords);
    }
    return true;
  }

  __aicore__ inline bool fits_batch() const {
    return settings_.batches_short_rows && length_ <= kShortRow &&
           short_runs_.room_for(length_) > 0;
  }

  __aicore__ inline void batch_rows() {
    if (short_runs_.elements() == 0) batch_offset_ = offset_ + row_ * length_;
    const int32_t rows = fitting(end_row_ - row_, short_runs_.room_for(length_));
    short_runs_.append(rows, length_, row_ > 0 ? static_cast<int32_t>(row_ % length_) : 0);
    row_ += rows;
  }

  __aicore__ inline Tile cut_whole_rows() {
    const int32_t most_rows = smaller(settings_.tile / settings_.pitch_for(length_), kMaxTileRows);
    const int32_t rows = fitting(end_row_ - row_, most_rows);
    const int32_t diagonal = settings_.causal ? static_cast<int32_t>(row_ % length_) : 0;
    const int32_t width =
        settings_.causal ? smaller(round_up(diagonal + rows, kRepeatWords), length_) : length_;
    const int64_t offset = offset_ + row_ * length_;
    row_ += rows;
    const Matrix matrix = {rows, width, settings_.pitch_for(width)};
    const int32_t period = diagonal + rows > length_ ? length_ : 0;
    return {Step::kWholeRows, offset, length_, matrix, diagonal, period, {}};
  }

  // The visible columns are surveyed, then finished, and the others become zeros.
  __aicore__ inline Tile cut_long_row() {
    const bool stops_at_diagonal = settings_.causal && step_ != Step::kZeros;
    const int32_t end = stops_at_diagonal ? static_cast<int32_t>(row_ % length_) + 1 : length_;
    const Tile tile =
        flat_tile(settings_, step_, offset_ + row_ * length_ + column_, end - column_);
    column_ += tile.length;
    if (step_ == Step::kBeginSurvey) step_ = Step::kSurvey;
    if (column_ < end) return tile;
    if (step_ == Step::kSurvey) {
      step_ = Step::kFinish;
      column_ = 0;
    } else if (column_ < length_) {
      step_ = Step::kZeros;
    } else {
      step_ = Step::kBeginSurvey;
      column_ = 0;
      ++row_;
    }
    return tile;
  }

  const Settings& settings_;
  Sequences& blocks_;
  RowRuns runs_;
  ShortRuns short_runs_;
  int64_t offset_ = 0, batch_offset_ = 0;
  int64_t row_ = 0, end_row_ = 0;
  int32_t length_ = 0;
  Step step_ = Step::kBeginSurvey;  // These two say how far a long row has got.
  int32_t column_ = 0;
};

}  // namespace ascend_ragged::packed_softmax
