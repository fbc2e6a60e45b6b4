// Takes the rows of many short sequences in one tile. They arrive and leave as one flat run, and in
// between are padded to a common pitch, so that every instruction serves them all.
#pragma once

#include "../common/search.h"
#include "tile.h"

namespace ascend_ragged::packed_softmax {

// Lists a batch's runs of rows of one length, as two words each: the run's first row, and its first
// element shifted left by kLengthBits plus the length. One batch is listed while the one before is
// computed.
class ShortRuns {
 public:
  static constexpr int32_t kLengthBits = 6;

  __aicore__ inline ShortRuns(TPipe& pipe, const Settings& settings)
      : tile_(settings.tile),
        capacity_(settings.batches_short_rows ? tile_ / kBlockWords + kBlockWords : 1),
        tables_(scratch<int64_t>(pipe, 2 * capacity_)) {}

  __aicore__ inline int32_t room_for(int32_t length) const {
    return larger(tile_ / pitch_with(length) - batch_.rows, 0);
  }

  // `rows` rows that follow the batch's in GM. The first is row `in_head` of its head.
  __aicore__ inline void append(int32_t rows, int32_t length, int32_t in_head) {
    if (length != length_) write(batch_.rows - in_head, elements_ - in_head * length, length);
    batch_.pitch = pitch_with(length);
    batch_.rows += rows;
    elements_ += rows * length;
  }

  __aicore__ inline int32_t elements() const { return elements_; }

  __aicore__ inline ShortBatch finish() {
    write(batch_.rows, 0, 0);  // For the rows that fill up the last repeat.
    ShortBatch finished = batch_;
    finished.table = as<int32_t>(tables_[slot_ * capacity_]);
    batch_ = {};
    elements_ = 0;
    slot_ ^= 1;
    return finished;
  }

 private:
  __aicore__ inline int32_t pitch_with(int32_t length) const {
    return larger(batch_.pitch, length <= 8 ? 8 : length <= 16 ? 16 : kShortRow);
  }

  __aicore__ inline void write(int32_t row, int32_t element, int32_t length) {
    const int64_t high = element * (1 << kLengthBits) + length;
    tables_.SetValue(slot_ * capacity_ + batch_.runs++,
                     high * (int64_t{1} << 32) + static_cast<uint32_t>(row));
    length_ = length;
  }

  int32_t tile_, capacity_;
  Ub<int64_t> tables_;
  ShortBatch batch_ = {};
  int32_t elements_ = 0, length_ = 0, slot_ = 0;
};

class ShortRowMath {
 public:
  __aicore__ inline ShortRowMath(TPipe& pipe, const Settings& settings, const Buffers& buffers)
      : settings_(settings) {
    if (!settings.batches_short_rows) return;
    const int32_t tile = buffers.batch_floats, rows = tile / kBlockWords;
    // Operands an odd number of repeats apart lie in different banks.
    first_ = scratch<float>(pipe, tile + kRepeatWords);
    spread_ = scratch<float>(pipe, tile + kRepeatWords);
    if (settings.gradient) second_ = scratch<float>(pipe, tile);
    iota_ = vec::new_iota(pipe, larger(rows, kRepeatWords));
    for (int32_t i = 0; i < 4; ++i) per_row_[i] = scratch<int32_t>(pipe, rows);
    columns_ = scratch<int32_t>(pipe, 2 * kRepeatWords);
    inside_ = vec::new_mask(pipe, tile);
    visible_ = settings.causal ? vec::new_mask(pipe, tile) : inside_;
  }

  // Both return a flat run of results. Packing it over an input would spoil the lanes after it,
  // which later tiles read as padding.
  __aicore__ inline const Ub<float>& softmax(const Ub<float>& flat, const ShortBatch& batch) {
    locate(batch);
    const Ub<float>& x = first_;
    vec::gather(x, flat, as<int32_t>(spread_), 0, size_);
    if (settings_.prescale != 1.0f) vec::mul(x, x, settings_.prescale, size_);
    vec::select(x, visible_, x, vec::from_bits(vec::kMinusInfinityBits), size_);
    spread(fold<Fold::kMax>(x));
    vec::sub(x, x, spread_, size_);
    settings_.apply_scale(x, size_);
    vec::exp(x, x, size_);
    spread(fold<Fold::kSum>(x));
    vec::div(x, x, spread_, size_);
    if (settings_.causal) vec::select(x, visible_, x, 0, size_);  // A NaN row has spread there.
    vec::compress(spread_, x, inside_, size_);
    return spread_;
  }

  __aicore__ inline const Ub<float>& gradient(const Ub<float>& flat_y, const Ub<float>& flat_g,
                                              const ShortBatch& batch) {
    locate(batch);
    const Ub<float>&y = first_, &g = second_;
    vec::gather(y, flat_y, as<int32_t>(spread_), 0, size_);
    vec::gather(g, flat_g, as<int32_t>(spread_), 0, size_);
    settings_.multiply(spread_, y, g, size_);
    vec::select(spread_, inside_, spread_, 0, size_);
    spread(fold<Fold::kSum>(spread_));
    if (!settings_.prescales_g()) vec::mul(spread_, spread_, y, size_);
    vec::sub(g, g, spread_, size_);
    if (settings_.prescales_g()) vec::mul(g, g, y, size_);
    settings_.apply_scale(g, size_);
    vec::compress(spread_, g, inside_, size_);
    return spread_;
  }

 private:
  // Marks the padded rows' own columns, and leaves their places in the flat run in `spread_`.
  __aicore__ inline void locate(const ShortBatch& batch) {
    constexpr int32_t kBits = ShortRuns::kLengthBits;
    rows_ = round_up(batch.rows, kBlockWords);
    set_pitch(batch.pitch);
    const Ub<int32_t>&run = per_row_[0], &row = per_row_[1], &start = per_row_[2],
          &length = per_row_[3];
    order<HardEvent::S_V>();
    vec::add(row, iota_, 1, rows_);
    bytes_before(run, {batch.table, 8, 8, batch.runs - 1, false}, row, start, rows_);
    vec::gather(row, batch.table, run, 0, rows_);
    vec::gather(length, batch.table, run, 4, rows_);
    order<HardEvent::V_S>();  // The table may now be written again.
    vec::sub(row, iota_, row, rows_);
    vec::shift_right(start, length, kBits, rows_);
    vec::mul(run, start, 1 << kBits, rows_);
    vec::sub(length, length, run, rows_);
    vec::mul(run, row, length, rows_);
    vec::add(start, start, run, rows_);
    vec::mul(start, start, 4, rows_);

    const Ub<float> lengths = as<float>(length);
    vec::cast(lengths, length, AscendC::RoundMode::CAST_NONE, rows_);
    mark_columns_below(inside_, lengths);
    if (settings_.causal) {
      // The half keeps the quotient clear of whole numbers, and the diagonal visible.
      const Ub<float> diagonal = as<float>(row), heads = as<float>(run);
      vec::cast(diagonal, row, AscendC::RoundMode::CAST_NONE, rows_);
      vec::add(diagonal, diagonal, 0.5f, rows_);
      vec::max(lengths, lengths, 1.0f, rows_);
      vec::div(heads, diagonal, lengths, rows_);
      vec::cast(heads, heads, AscendC::RoundMode::CAST_FLOOR, rows_);
      vec::mul(heads, heads, lengths, rows_);
      vec::sub(diagonal, diagonal, heads, rows_);
      mark_columns_below(visible_, diagonal);
    }
    spread(as<float>(start));
    AscendC::Add(as<int32_t>(spread_), as<int32_t>(spread_), columns_, uint64_t{kRepeatWords},
                 repeats(), AscendC::BinaryRepeatParams(1, 1, 1, 8, 8, 0));
    vec::barrier();
  }

  // `columns_` holds each lane's column twice: in bytes, and then as a float.
  __aicore__ inline void set_pitch(int32_t pitch) {
    size_ = rows_ * pitch;
    if (pitch == pitch_) return;
    pitch_ = pitch;
    vec::quotients(columns_, iota_, pitch, kRepeatWords);
    vec::mul(columns_, columns_, -pitch, kRepeatWords);
    vec::add(columns_, columns_, iota_, kRepeatWords);
    vec::cast(as<float>(columns_)[kRepeatWords], columns_, AscendC::RoundMode::CAST_NONE,
              kRepeatWords);
    vec::mul(columns_, columns_, 4, kRepeatWords);
  }

  __aicore__ inline uint8_t repeats() const { return static_cast<uint8_t>(size_ / kRepeatWords); }

  __aicore__ inline void mark_columns_below(const vec::Mask& to, const Ub<float>& limits) {
    spread(limits);
    AscendC::Compare(as<uint8_t>(to), as<float>(columns_)[kRepeatWords], spread_,
                     AscendC::CMPMODE::LT, uint64_t{kRepeatWords}, repeats(),
                     AscendC::BinaryRepeatParams(1, 1, 1, 8, 0, 8));
    vec::barrier();
  }

  // Fills each row of `spread_` with its number.
  __aicore__ inline void spread(const Ub<float>& per_row) {
    const auto blocks = static_cast<uint16_t>(pitch_ / kBlockWords);
    for (int32_t block = 0; block < blocks; ++block) {
      AscendC::Brcb(spread_[block * kBlockWords], per_row, static_cast<uint8_t>(rows_ / 8),
                    AscendC::BrcbRepeatParams(blocks, 8 * blocks));
    }
    vec::barrier();
  }

  template <Fold kFold>
  __aicore__ inline Ub<float> fold(const Ub<float>& x) {
    const Ub<float> results = as<float>(per_row_[0]);
    fold_blocks<kFold>(results, x, size_);
    for (int32_t count = size_ / kBlockWords / 2; count >= rows_; count /= 2) {
      vec::take_word(per_row_[1], per_row_[0], vec::Word::kLow, count);
      vec::take_word(per_row_[2], per_row_[0], vec::Word::kHigh, count);
      if constexpr (kFold == Fold::kMax) {
        vec::max(results, as<float>(per_row_[1]), as<float>(per_row_[2]), count);
      } else {
        vec::add(results, as<float>(per_row_[1]), as<float>(per_row_[2]), count);
      }
    }
    return results;
  }

  const Settings& settings_;
  Ub<float> first_, second_, spread_;
  Ub<int32_t> iota_, per_row_[4], columns_;
  vec::Mask inside_, visible_;
  int32_t rows_ = 0, pitch_ = 0, size_ = 0;
};

}  // namespace ascend_ragged::packed_softmax
