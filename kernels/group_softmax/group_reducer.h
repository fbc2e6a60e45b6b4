// Maxima and sums over all the groups of a tile at once.
//
// A2 cannot scatter, so this is a scan by doubling: in step d, each row takes in the row d places
// on if that is in its group. A group's first row ends up with the total, summed pairwise.
#pragma once

#include "../common/ranks.h"
#include "boundary_cursor.h"

namespace ascend_ragged::group_softmax {

enum class Reduction { kMax, kSum };

class GroupReducer {
 public:
  __aicore__ inline GroupReducer(TPipe& pipe, const Arguments& args)
      : floats_(args.tile_floats()),
        unit_floats_(args.unit_floats()),
        units_(args.units()),
        values_(vec::zeros<float>(pipe, args.value_floats())),
        moved_(vec::zeros<float>(pipe, args.moved_floats())),
        iota_(vec::new_iota(pipe, args.iota_words())),
        ranks_(pipe, args.padded_tile_rows(), iota_, as<int32_t>(moved_)) {
    own_ = scratch<int32_t>(pipe, units_);
    row_of_ = scratch<int32_t>(pipe, units_);
    gate_ = vec::zeros<int32_t>(pipe, units_);
    first_ = vec::zeros<int32_t>(pipe, units_);
    for (int32_t i = 0; i < 3; ++i) spare_[i] = scratch<int32_t>(pipe, units_);
    vec::mul(own_, iota_, unit_floats_ * 4, units_);
  }

  __aicore__ inline const Ub<int32_t>& iota() const { return iota_; }
  // What is to be reduced goes here, and is used up.
  __aicore__ inline const Ub<float>& values() const { return values_; }

  __aicore__ inline void set_pitch(int32_t pitch) {
    if (pitch == pitch_) return;
    pitch_ = pitch;
    row_units_ = pitch / unit_floats_;
    vec::quotients(row_of_, iota_, row_units_, units_);
    vec::mul(row_of_, row_of_, 4, units_);
  }

  __aicore__ inline void set_groups(const Cut& cut) {
    rows_ = cut.span.rows;
    const Ub<int32_t>&after = spare_[0], &ahead = spare_[1], &behind = spare_[2], &entry = gate_;
    vec::add(after, iota_, cut.position + 1, rows_);
    int32_t first_byte = cut.inner.first_byte;
    if (cut.inner.entries >= kBlockWords && cut.inner.entries < rows_) {
      const int32_t earlier = first_byte % kBlockBytes / 4;
      first_byte -= 4 * earlier;
      ranks_.find(entry, cut.inner.buffer[first_byte / 4], earlier + cut.inner.entries,
                  cut.position, rows_, as<int32_t>(values_), as<int32_t>(moved_));
      vec::mul(entry, entry, 4, rows_);
    } else {
      bytes_before(entry, cut.inner, after, ahead, rows_);
    }
    vec::gather(ahead, cut.inner.buffer, entry, first_byte, rows_);
    vec::sub(ahead, ahead, after, rows_);
    vec::gather(behind, cut.inner.buffer, entry, first_byte - 4, rows_);
    vec::max(behind, behind, cut.position, rows_);
    vec::sub(behind, after, behind, rows_);
    vec::add(behind, behind, -1, rows_);

    const int32_t units = rows_ * row_units_;
    scale_per_unit(gate_, ahead, -kFar, units);
    scale_per_unit(first_, behind, -pitch_ * 4, units);
    vec::add(first_, first_, own_, units);
    vec::fill(moved_[round_up(rows_, kRepeatWords) - kRepeatWords], 0, kRepeatWords);
    vec::cast(moved_, ahead, AscendC::RoundMode::CAST_NONE, rows_);
    farthest_ = static_cast<int32_t>(largest_moved(rows_));
  }

  // NaN if there is one.
  __aicore__ inline float largest_magnitude(const Ub<float>& x, int32_t count) {
    vec::fill(moved_[round_up(count, kRepeatWords) - kRepeatWords], 0, kRepeatWords);
    vec::abs(moved_, x, count);
    return largest_moved(count);
  }

  // Each row's group's total.
  __aicore__ inline const Ub<float>& reduce_groups(Reduction reduction) {
    const int32_t neutral = reduction == Reduction::kMax ? vec::kMinusInfinityBits : 0;
    vec::fill(as<int32_t>(values_[floats_]), neutral, kBlockWords);
    const Ub<int32_t>& offsets = spare_[0];
    for (int32_t distance = 1; distance <= farthest_; distance *= 2) {
      const int32_t rows = rows_ - distance;
      const int32_t lanes = round_up(rows * row_units_, 8);
      // A unit whose partner lies outside its group is sent to the neutral block.
      vec::add(offsets, gate_, distance * kFar, lanes);
      vec::max(offsets, offsets, own_, lanes);
      vec::min(offsets, offsets, (floats_ - distance * pitch_) * 4, lanes);
      move(values_, distance * pitch_, offsets, rows);
      combine(reduction, moved_, rows);
    }
    move(values_, 0, first_, rows_);
    return moved_;
  }

  // Each row's group's maximum, or 0 where that lies within `limit` of 0.
  __aicore__ inline const Ub<float>& maxima_beyond(float limit) {
    const int32_t count = rows_ * pitch_;
    const vec::Mask beyond = as<uint16_t>(spare_[1]);
    vec::abs(values_, reduce_groups(Reduction::kMax), count);
    vec::pad(values_, 0, count);
    vec::compare(beyond, values_, AscendC::CMPMODE::GT, limit, count);
    vec::select(moved_, beyond, moved_, 0, count);
    return moved_;
  }

  // The total of `rows` rows of one group, as a single row.
  __aicore__ inline const Ub<float>& reduce_all(Reduction reduction, int32_t rows) {
    for (; rows > 1; rows -= rows / 2) {
      const int32_t upper_half = (rows - rows / 2) * pitch_;
      if (unit_floats_ == 1) move(values_, upper_half, own_, rows / 2);
      combine(reduction, unit_floats_ == 1 ? moved_ : values_[upper_half], rows / 2);
    }
    return values_;
  }

  __aicore__ inline const Ub<float>& repeat_row(const Ub<float>& row, int32_t rows) {
    const int32_t lanes = round_up(rows * row_units_, 8);
    vec::mul(spare_[0], row_of_, -pitch_, lanes);
    vec::add(spare_[0], spare_[0], own_, lanes);
    move(row, 0, spare_[0], rows);
    return moved_;
  }

 private:
  static constexpr int32_t kFar = 1 << 18;  // More bytes than UB has.

  __aicore__ inline void move(const Ub<float>& from, int32_t first_float,
                              const Ub<int32_t>& offsets, int32_t rows) {
    if (unit_floats_ == 1) {
      vec::gather(moved_, from, offsets, first_float * 4, rows * row_units_);
    } else {
      vec::gather_blocks(moved_, from[first_float], offsets, rows * row_units_);
    }
  }

  __aicore__ inline void combine(Reduction reduction, const Ub<float>& other, int32_t rows) {
    if (reduction == Reduction::kMax) {
      vec::max(values_, values_, other, rows * pitch_);
    } else {
      vec::add(values_, values_, other, rows * pitch_);
    }
  }

  __aicore__ inline void scale_per_unit(const Ub<int32_t>& to, const Ub<int32_t>& per_row,
                                        int32_t factor, int32_t units) {
    if (row_units_ > 1) vec::gather(to, per_row, row_of_, 0, units);
    vec::mul(to, row_units_ > 1 ? to : per_row, factor, units);
  }

  // Of `count` floats in `moved_`, which are padded to whole repeats.
  __aicore__ inline float largest_moved(int32_t count) {
    const Ub<float> result = as<float>(spare_[2]);
    if (count > kRepeatWords) {
      AscendC::Max(moved_, moved_[kRepeatWords], moved_, kRepeatWords,
                   static_cast<uint8_t>((count - 1) / kRepeatWords),
                   AscendC::BinaryRepeatParams(1, 1, 1, 0, 8, 0));
      vec::barrier();
    }
    AscendC::WholeReduceMax(result, moved_, kRepeatWords, 1, 1, 1, 8,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    vec::barrier();
    order<HardEvent::V_S>();
    const float largest = result.GetValue(0);
    order<HardEvent::S_V>();
    return largest;
  }

  int32_t floats_, unit_floats_, units_;
  int32_t pitch_ = 0, row_units_ = 0, rows_ = 0;
  int32_t farthest_ = 0;  // The longest group's rows, less one.
  Ub<float> values_, moved_;
  Ub<int32_t> iota_, spare_[3];
  Ranks ranks_;
  // For each unit: its own byte offset, its row times 4, minus kFar times the rows that follow in
  // its group, and the byte offset of its column in the group's first row.
  Ub<int32_t> own_, row_of_, gate_, first_;
};

}  // namespace ascend_ragged::group_softmax
