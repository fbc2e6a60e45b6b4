// Folds rows by group into a result that already holds what an empty group gets, as the two
// launches of a walk.
#pragma once

#include "../common/floats.h"
#include "../common/word_reader.h"
#include "folder.h"
#include "walk.h"
#include "walk_launch.h"

namespace ascend_ragged::grouping {

// The result has a row for each group, and each chunk of its columns has slots of its own.
struct Result {
  GM_ADDR out;
  GM_ADDR partials;
  int64_t columns, strips;
  int32_t widest_pitch;  // Of a chunk in UB.
  FloatType type;
  Fold fold = Fold::kSum;
  float of_empty_groups = 0;
  bool divides = false;  // Whether `out`, of float32, is divided by the totals.
};

class ResultWriter {
 public:
  __aicore__ inline ResultWriter(TPipe& pipe, const Result& result, int32_t most_rows)
      : result_(result) {
    pipe.InitBuffer(out_, 1, most_rows * result.widest_pitch * bytes_of(result.type));
  }

  __aicore__ inline Gm<float> slot(const Columns& columns, int64_t slot) const {
    const int64_t plane = 2 * result_.strips * result_.widest_pitch;
    return global<float>(result_.partials)[columns.chunk * plane + slot * columns.pitch];
  }

  __aicore__ inline void write(const Columns& columns, int64_t first_group, const Ub<float>& sums,
                               int32_t rows) {
    const int32_t size = bytes_of(result_.type), bytes = columns.count * size;
    Ub<uint8_t> raw = out_.AllocTensor<uint8_t>();
    const int64_t stride = result_.columns * size;
    const Gm<uint8_t> to =
        global<uint8_t>(result_.out)[first_group * stride + columns.first * size];
    vec::barrier();
    if (result_.divides) {
      order<HardEvent::MTE3_MTE2>();
      load_padded_rows(raw, to, rows, bytes, stride);
      order<HardEvent::MTE2_V>();
      vec::div(as<float>(raw), as<float>(raw), sums, rows * columns.pitch);
    } else {
      narrow_or_copy(raw, result_.type, sums, rows * columns.pitch);
    }
    out_.EnQue(raw);
    raw = out_.DeQue<uint8_t>();
    store_padded_rows(to, raw, rows, bytes, stride);
    out_.FreeTensor(raw);
  }

 private:
  Result result_;
  OutQueue out_;
};

// For the first launch. A window of consecutive groups is folded in UB, and written as one run.
class StripTotals {
 public:
  __aicore__ inline StripTotals(TPipe& pipe, const Result& result, int32_t window_rows)
      : writer_(pipe, result, window_rows),
        folder_(pipe, result.fold, result.widest_pitch),
        identity_(identity_of(result.fold)),
        of_empty_groups_(result.of_empty_groups),
        window_rows_(window_rows),
        window_(scratch<float>(pipe, window_rows * result.widest_pitch)),
        ends_(scratch<float>(pipe, 2 * result.widest_pitch)) {}

  // The groups that go on from the strip before, and into the next one, or kNoGroup.
  __aicore__ inline void start(const Columns& columns, int32_t head, int32_t tail) {
    columns_ = columns;
    pitch_ = columns.pitch;
    head_ = head;
    tail_ = tail;
    group_ = kNoGroup;
    head_rows_ = tail_rows_ = 0;
    order<HardEvent::MTE3_V>();
    vec::fill(ends_, identity_, 2 * pitch_);
  }

  // `count` rows, whose ids start at `ids[first]`. Each group's rows come together. May spoil them.
  __aicore__ inline void add(const Ub<int32_t>& ids, int32_t first, const Ub<float>& rows,
                             int32_t count) {
    WordReader reader(ids);
    for (int32_t begin = 0, end; begin < count; begin = end) {
      const int32_t id = reader.at(first + begin);
      for (end = begin + 1; end < count && reader.at(first + end) == id;) {
        if (++end - begin != kStride) continue;
        while (end + kStride <= count && reader.at(first + end + kStride - 1) == id) end += kStride;
      }
      if (id != group_) {
        close_group();
        open_group(id);
      }
      folder_.add(rows[begin * pitch_], end - begin);
    }
  }

  __aicore__ inline Ends finish(int64_t head_slot) {
    close_group();
    write_window();
    order<HardEvent::V_MTE3>();
    store(writer_.slot(columns_, head_slot), ends_, 2 * pitch_);
    const bool passes = tail_ != kNoGroup && tail_ == head_;
    return {head_rows_, passes ? 0 : tail_rows_, passes, passes ? kNoGroup : tail_};
  }

 private:
  static constexpr int32_t kStride = 16;  // Of the search for the end of a group this long.

  __aicore__ inline void open_group(int32_t group) {
    group_ = group;
    if (group == head_ || group == tail_) {
      return folder_.open(ends_[group == head_ ? 0 : pitch_], pitch_, true);
    }
    if (first_ < 0 || group < first_ || group - first_ >= window_rows_) {
      write_window();
      first_ = last_ = group;
      vec::fill(window_, of_empty_groups_, window_rows_ * pitch_);
    }
    last_ = larger(last_, group);
    folder_.open(window_[(group - first_) * pitch_], pitch_, of_empty_groups_ == identity_);
  }

  __aicore__ inline void close_group() {
    if (group_ == kNoGroup) return;
    if (group_ == head_) head_rows_ = folder_.rows();
    if (group_ == tail_) tail_rows_ = folder_.rows();
    folder_.close(group_ == head_ || group_ == tail_ ? 0 : folder_.rows());
  }

  __aicore__ inline void write_window() {
    if (first_ >= 0) writer_.write(columns_, first_, window_, last_ - first_ + 1);
    first_ = -1;
  }

  ResultWriter writer_;
  Folder folder_;
  float identity_, of_empty_groups_;
  int32_t window_rows_;
  Ub<float> window_, ends_;
  Columns columns_ = {};
  int32_t pitch_ = 0, head_ = kNoGroup, tail_ = kNoGroup, group_ = kNoGroup;
  int32_t head_rows_ = 0, tail_rows_ = 0;
  int32_t first_ = -1, last_ = 0;  // The groups in the window, which is empty if first_ < 0.
};

// For the second launch.
class SeamTotals {
 public:
  static constexpr bool kResultForEachRow = false;

  __aicore__ inline SeamTotals(TPipe& pipe, const Result& result, const Tables& tables)
      : writer_(pipe, result, 1),
        folder_(pipe, result.fold, result.widest_pitch),
        tables_(tables),
        slots_(scratch<float>(pipe, kSlotFloats)),
        total_(scratch<float>(pipe, result.widest_pitch)) {}

  __aicore__ inline void finish(const Piece& piece) {
    const Columns columns = tables_.columns(piece.chunk);
    const int32_t at_once = kSlotFloats / columns.pitch;
    folder_.open(total_, columns.pitch, false);
    for (int64_t first = piece.first_slot; first < piece.end_slot; first += at_once) {
      const int32_t count = fitting(piece.end_slot - first, at_once);
      order<HardEvent::V_MTE2>();
      load(slots_, writer_.slot(columns, first), count * columns.pitch);
      order<HardEvent::MTE2_V>();
      vec::barrier();
      folder_.add(slots_, count);
    }
    folder_.close(piece.group_rows);
    writer_.write(columns, piece.id, total_, 1);
  }

 private:
  static constexpr int32_t kSlotFloats = 32768;

  ResultWriter writer_;
  Folder folder_;
  const Tables& tables_;
  Ub<float> slots_, total_;
};

}  // namespace ascend_ragged::grouping
