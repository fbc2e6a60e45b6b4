// Fetches rows of a matrix in GM by their ids, without asking for a busy row over and over.
//
// GM serves the requests to one 512-byte line one after another, across all cores, so a row that
// many ids name would hold up the whole launch. The lines that a batch of ids names most often are
// therefore loaded once, into a cache in UB, and their rows are copied from there. A "line" here is
// one row, or as many narrow rows as fill 512 bytes.
//
//   gatherer.take_ids(...);          // for each batch
//   gatherer.take_columns(...);      //   for each range of columns, at least once
//   gatherer.load(...);              //     for each tile
//   gatherer.fill_in(...);           //     for the same tile
#pragma once

#include "busy_lines.h"
#include "scattered_rows.h"
#include "search.h"
#include "word_reader.h"

namespace ascend_ragged {

// Dense rows of 16- or 32-bit floats.
struct RowMatrix {
  GM_ADDR address;
  int64_t rows, row_bytes;
};

class RowGatherer {
 public:
  // `widest_bytes` bounds the ranges of columns. Rows of under 512 bytes must be taken whole.
  __aicore__ inline RowGatherer(TPipe& pipe, BusyLines& busy, const RowMatrix& matrix,
                                int32_t widest_bytes, int32_t cache_bytes)
      : busy_(busy),
        matrix_(matrix),
        id_limit_(fitting(matrix.rows, kMostCachedRows)),
        places_(vec::zeros<int32_t>(pipe, row_gather::kBatch)),
        table_(scratch<int32_t>(pipe, kRepeatWords)),
        hits_(vec::new_mask(pipe, row_gather::kBatch)) {
    while (matrix.row_bytes << line_shift_ < kLineBytes) ++line_shift_;
    line_pitch_ = round_up(widest_bytes << line_shift_, kBlockBytes);
    room_ = matrix.rows > 0 ? smaller(cache_bytes / line_pitch_, row_gather::kMostLines) : 0;
    if (room_ > 0) cache_ = scratch<uint8_t>(pipe, room_ * line_pitch_);
    if (has_far_rows()) far_ids_ = scratch<int32_t>(pipe, 2 * row_gather::kBatch);
    if (line_shift_ == 0 || widest_bytes % kBlockBytes == 0) return;
    // A Gather brings such a row to the start of a block, and repeats its last unit as padding.
    unit_bytes_ = widest_bytes % 4 == 0 ? 4 : 2;
    units_ = round_up(widest_bytes, kBlockBytes) / unit_bytes_;
    unit_offsets_ = vec::new_iota(pipe, units_);
    vec::mul(unit_offsets_, unit_offsets_, unit_bytes_, units_);
    vec::min(unit_offsets_, unit_offsets_, widest_bytes - unit_bytes_, units_);
  }

  // Starts a batch, from ids of `array`'s width that the vector unit may read. They may be
  // overwritten afterwards. Waits for the vector unit.
  __aicore__ inline void take_ids(const Ub<int32_t>& ids, const Integers& array, int32_t count) {
    order<HardEvent::S_V>();
    wide_ids_ = array.is_64_bit();
    if (has_far_rows()) vec::copy(far_ids_, ids, count * array.words_each());
    vec::narrow_integers(places_, ids, array, count);
    vec::clamp(places_, places_, kBadId, id_limit_, count);
    if (line_shift_ > 0) vec::shift_right(busy_.keys(), places_, line_shift_, count);
    vec::add(busy_.keys(), line_shift_ > 0 ? busy_.keys() : places_, BusyLines::kKeyOfLineZero,
             count);
    lines_ = busy_.find(table_, room_, count);
    cache_in_use_ = false;
    if (lines_ > 0) point_at_the_cache(count);
  }

  // Says which bytes of each row the batch's next tiles get.
  __aicore__ inline void take_columns(int64_t first_byte, int32_t bytes) {
    columns_ = global<uint8_t>(matrix_.address)[first_byte];
    bytes_ = bytes;
    pitch_ = round_up(bytes, kBlockBytes);
    if (lines_ == 0) return;
    if (cache_in_use_) order<HardEvent::V_MTE2>();
    cache_in_use_ = true;
    WordReader keys(table_, lines_);
    for (int32_t line = 0; line < lines_; ++line) {
      const int64_t row = int64_t{keys.at(line) - BusyLines::kKeyOfLineZero} * (1 << line_shift_);
      if (row < 0 || row >= id_limit_) continue;  // Bad ids can be frequent too.
      const int32_t length = fitting(matrix_.rows - row, 1 << line_shift_) * bytes;
      load_rows(cache_[line * line_pitch_], columns_[row * matrix_.row_bytes], 1, length, length,
                true);
    }
    order<HardEvent::V_S>();
    order<HardEvent::MTE2_V>();
  }

  // Starts bringing the rows for `count` of the batch's ids, at most 255, into `slots`, which come
  // from an input queue. Each row starts on a block, and is padded to the next with any values. An
  // id out of range gives a row of NaN.
  __aicore__ inline void load(const Ub<uint8_t>& slots, int32_t first, int32_t count) {
    WordReader places(places_), hits(as<int32_t>(hits_));
    RowLoader loader(slots, columns_, bytes_, pitch_);
    skipped_repeats_ = false;
    for (int32_t i = 0, previous = kBadId; i < count; ++i) {
      const int32_t place = is_cached(hits, first + i) ? kCacheStart : places.at(first + i);
      const bool skips = place == previous && is_worth_copying(place);
      skipped_repeats_ |= skips;
      previous = place;
      if (place == kCacheStart || skips) continue;
      const int64_t row = place == id_limit_ && has_far_rows() ? far_id(first + i) : place;
      if (row >= 0 && row < matrix_.rows) {
        loader.copy(i, row * matrix_.row_bytes);
      } else {
        AscendC::Duplicate(as<int32_t>(slots[i * pitch_]), kNanInEveryType, pitch_ / 4);
      }
    }
    loader.flush();
  }

  // Copies the rows that `load` left out. Their instructions wait behind the previous tile's
  // arithmetic, so start all of a tile's loads first.
  __aicore__ inline void fill_in(const Ub<uint8_t>& slots, int32_t first, int32_t count) const {
    WordReader places(places_), hits(as<int32_t>(hits_));
    if (skipped_repeats_) order<HardEvent::MTE2_V>();
    for (int32_t i = 0, end; (lines_ > 0 || skipped_repeats_) && i < count; i = end) {
      end = i + 1;
      if (!skipped_repeats_ && !is_cached(hits, first + i)) continue;
      const int32_t place = places.at(first + i);
      while (end < count && (skipped_repeats_ || is_cached(hits, first + end)) &&
             places.at(first + end) == place) {
        ++end;
      }
      if (place < kBadId && unit_bytes_ > 0) {
        realign(slots[i * pitch_], place - kCacheStart, end - i);
      } else if (place < kBadId) {
        replicate(slots[i * pitch_], cache_[place - kCacheStart], end - i);
      } else if (end > i + 1 && is_worth_copying(place)) {
        replicate(slots[(i + 1) * pitch_], slots[i * pitch_], end - i - 1);
      }
    }
    vec::barrier();
  }

 private:
  // A place is a row, kBadId, or kCacheStart plus a byte of the cache. The last kind and
  // kMostCachedRows are normal floats, read as bits, so that Select may handle them.
  static constexpr int32_t kBadId = -1;
  static constexpr int32_t kCacheStart = -0x40000000;
  static constexpr int32_t kMostCachedRows = 0x40000000;
  static constexpr int32_t kNanInEveryType = 0x7FC07FC0;
  // From here on, loading a row again costs more than waiting for the first load and copying it.
  static constexpr int32_t kWideBytes = 1024;

  // Ids from kMostCachedRows on do not fit a place, and are read as they came.
  __aicore__ inline bool has_far_rows() const { return matrix_.rows > id_limit_; }
  __aicore__ inline int64_t far_id(int32_t i) const {
    return wide_ids_ ? as<int64_t>(far_ids_).GetValue(i) : far_ids_.GetValue(i);
  }

  __aicore__ inline void point_at_the_cache(int32_t count) {
    const Ub<int32_t> cached = busy_.spare(0), spare = busy_.spare(1);
    const vec::Mask in_range = busy_.spare_mask();
    // Leaving the last line out of the search keeps every answer inside the table.
    bytes_before(cached, {table_, 0, 4, lines_ - 1, true}, busy_.keys(), spare, count);
    vec::gather(spare, table_, cached, 0, count);
    vec::equal(hits_, spare, busy_.keys(), count);
    vec::clamp(spare, places_, 0, id_limit_ - 1, count);
    vec::equal(in_range, spare, places_, count);
    vec::bit_and(hits_, hits_, in_range, vec::mask_words(count));
    vec::mul(cached, cached, line_pitch_ / 4, count);
    if (line_shift_ > 0) {
      const Ub<uint32_t> within_line = as<uint32_t>(spare);
      vec::shift_left(within_line, within_line, 32 - line_shift_, count);
      vec::shift_right(within_line, within_line, 32 - line_shift_, count);
      vec::mul(spare, spare, static_cast<int32_t>(matrix_.row_bytes), count);
      vec::add(cached, cached, spare, count);
    }
    vec::add(cached, cached, kCacheStart, count);
    vec::select(as<float>(cached), hits_, as<float>(cached), vec::from_bits(kMostCachedRows),
                count);
    vec::min(places_, places_, cached, count);
  }

  __aicore__ inline bool is_cached(WordReader& hits, int32_t i) const {
    return lines_ > 0 && (hits.at(i / 32) >> i % 32 & 1);
  }

  // Sorted ids name a row several times running. A wide one is loaded for the first of them only.
  __aicore__ inline bool is_worth_copying(int32_t place) const {
    return bytes_ >= kWideBytes && place >= 0 && place < id_limit_;
  }

  // These two fill `copies` slots with one row. No barrier, since no other row depends on them.
  __aicore__ inline void replicate(const Ub<uint8_t>& slots, const Ub<uint8_t>& row,
                                   int32_t copies) const {
    const Ub<int32_t> to = as<int32_t>(slots), from = as<int32_t>(row);
    const int32_t words = pitch_ / 4, blocks = pitch_ / kBlockBytes;
    if (copies <= ceil_div(words, kRepeatWords) || blocks > 255) {
      for (int32_t i = 0; i < copies; ++i) AscendC::Adds(to[i * words], from, int32_t{0}, words);
      return;
    }
    for (int32_t lane = 0; lane < words; lane += kRepeatWords) {
      AscendC::Adds(to[lane], from[lane], int32_t{0}, smaller(words - lane, kRepeatWords),
                    static_cast<uint8_t>(copies),
                    AscendC::UnaryRepeatParams(1, 1, static_cast<uint8_t>(blocks), 0));
    }
  }

  __aicore__ inline void realign(const Ub<uint8_t>& slots, int32_t byte, int32_t copies) const {
    const Ub<uint32_t> offsets = as<uint32_t>(unit_offsets_);
    for (int32_t i = 0; i < copies; ++i) {
      const Ub<uint8_t> slot = slots[i * pitch_];
      if (unit_bytes_ == 4) {
        AscendC::Gather(as<uint32_t>(slot), as<uint32_t>(cache_), offsets, byte, units_);
      } else {
        AscendC::Gather(as<uint16_t>(slot), as<uint16_t>(cache_), offsets, byte, units_);
      }
    }
  }

  BusyLines& busy_;
  RowMatrix matrix_;
  int32_t id_limit_;
  int32_t line_shift_ = 0;  // A line holds 2 to this power of rows.
  int32_t line_pitch_ = 0, room_ = 0, lines_ = 0;
  int32_t unit_bytes_ = 0, units_ = 0;  // 0 if every cached row starts on a block.
  int32_t bytes_ = 0, pitch_ = 0;
  bool wide_ids_ = false, cache_in_use_ = false, skipped_repeats_ = false;
  Gm<uint8_t> columns_;
  Ub<int32_t> places_, table_, far_ids_, unit_offsets_;
  vec::Mask hits_;  // The batch's ids whose rows are cached.
  Ub<uint8_t> cache_;
};

}  // namespace ascend_ragged
