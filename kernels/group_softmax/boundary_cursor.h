// Walks a strip of rows and cuts it at group boundaries, whether those come from ptr, from the
// survey's change bits or from the sort's keys. Positions here count from the strip's first row.
#pragma once

#include "../common/floats.h"
#include "../common/search.h"
#include "../common/sort.h"
#include "../grouping/walk.h"
#include "launch.h"

namespace ascend_ragged::group_softmax {

using grouping::Span;

struct Cut {
  enum Kind {
    kEnd,
    kWholeGroups,  // As many as fit in a tile.
    kLongGroup,    // One that does not.
    kOpenGroup,    // The beginning of one that runs on into the next strip.
  };
  Kind kind;
  Span span;
  // For whole groups: the boundaries between them. The entries on either side of the table lie at
  // or before `position`, and at the span's end. Valid until the next cut.
  SortedTable inner;
  int32_t position;
};

class BoundaryCursor {
 public:
  __aicore__ inline BoundaryCursor(TPipe& pipe, const Arguments& args, const Ub<int32_t>& iota)
      : args_(args),
        ptr_(args.ptr, args.ptr_bytes),
        capacity_(args.boundary_capacity()),
        iota_(iota) {
    const int32_t appended = args.ptr_count > 0 ? kBoundaryBatch : 0;
    padded_ = vec::zeros<int32_t>(pipe, capacity_ + appended + 2 * kBlockWords);
    entries_ = padded_[kBlockWords];
    changes_ = vec::new_mask(pipe, capacity_);
    if (args.ptr_count > 0) raw_ = vec::zeros<int32_t>(pipe, 2 * kBoundaryBatch);
    if (args.permuted) {
      raw_ = scratch<int32_t>(pipe, (capacity_ + 1) * kRecordWords);
      keys_ = vec::zeros<int32_t>(pipe, capacity_);
      next_keys_ = vec::zeros<int32_t>(pipe, capacity_);
    }
  }

  // Returns the first boundary within reach, or one past the reach. The cuts begin there.
  __aicore__ inline int32_t start(const Span& strip) {
    own_rows_ = strip.rows;
    strip_ = {strip.begin, fitting(args_.rows - strip.begin, strip.rows + args_.overrun_rows)};
    count_ = 0;
    known_ = -1;
    if (args_.ptr_count > 0) locate_strip();
    position_ = strip.begin == 0 ? 0 : boundary_after(-1);
    return position_;
  }

  // The strip's rows, and those that it may run on into.
  __aicore__ inline int32_t reach() const { return strip_.rows; }

  __aicore__ inline Cut next() {
    Cut cut = {Cut::kEnd, {strip_.begin + position_, 0}, {padded_, 0, 4, 0, false}, position_};
    if (position_ >= own_rows_) return cut;
    const int32_t limit = smaller(position_ + args_.tile_rows, strip_.rows);
    if (known_ < limit) refill(position_);
    const int32_t first = entries_up_to(position_);
    int32_t last = entries_up_to(limit);
    if (limit > own_rows_) last = smaller(last, entries_up_to(own_rows_ - 1) + 1);
    int32_t end;
    if (last > first) {
      end = entries_.GetValue(last - 1);
      cut.kind = Cut::kWholeGroups;
      cut.inner.first_byte = (kBlockWords + first) * 4;
      cut.inner.entries = last - 1 - first;
    } else {
      end = boundary_after(position_);
      cut.kind = end > strip_.rows ? Cut::kOpenGroup : Cut::kLongGroup;
    }
    cut.span.rows = (cut.kind == Cut::kOpenGroup ? own_rows_ : end) - position_;
    position_ = end;
    return cut;
  }

 private:
  // Reading a few entries too many is cheaper than a search's last steps, unless they might not
  // fit in 32 bits.
  __aicore__ inline int64_t slack() const { return args_.rows < (1 << 30) ? 64 : 0; }

  // The searches for the strip's two ends go together as long as they can.
  __aicore__ inline void locate_strip() {
    const int64_t end = strip_.begin + strip_.rows + 1;
    ptr_next_ = 0;
    ptr_end_ = args_.ptr_count;
    while (ptr_end_ - ptr_next_ > slack()) {
      const int64_t middle = ptr_next_ + (ptr_end_ - ptr_next_) / 2, row = ptr_.at(middle);
      if (row < strip_.begin) {
        ptr_next_ = middle + 1;
      } else if (row >= end) {
        ptr_end_ = middle;
      } else {
        int64_t below = middle, above = middle + 1;
        locate(strip_.begin, ptr_next_, below);
        locate(end, above, ptr_end_);
        return;
      }
    }
  }

  // Narrows the bracket around the first entry of ptr that is at least `row`.
  __aicore__ inline void locate(int64_t row, int64_t& low, int64_t& high) const {
    while (high - low > slack()) {
      const int64_t middle = low + (high - low) / 2;
      if (ptr_.at(middle) < row) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
  }

  __aicore__ inline int32_t entries_up_to(int32_t position) const {
    int32_t low = 0, high = count_;
    while (low < high) {
      const int32_t middle = (low + high) / 2;
      if (entries_.GetValue(middle) <= position) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  __aicore__ inline int32_t boundary_after(int32_t position) {
    while (true) {
      const int32_t passed = entries_up_to(position);
      if (passed < count_) return smaller(entries_.GetValue(passed), strip_.rows + 1);
      if (known_ >= strip_.rows) return strip_.rows + 1;
      position = larger(position, known_);
      refill(position);
    }
  }

  // Replaces the entries with ones that include the boundaries just after `position`.
  __aicore__ inline void refill(int32_t position) {
    if (args_.ptr_count == 0) {
      refill_from_changes(position);
      return;
    }
    // Within an instruction, operands may overlap only if they lie whole repeats apart.
    const int32_t passed = entries_up_to(position) / kRepeatWords * kRepeatWords;
    count_ -= passed;
    order<HardEvent::S_V>();
    if (passed > 0 && count_ > 0) vec::copy(entries_, entries_[passed], count_);
    order<HardEvent::V_S>();
    while (known_ < smaller(position + args_.tile_rows, strip_.rows) && count_ <= capacity_) {
      append_from_ptr();
    }
  }

  __aicore__ inline void append_from_ptr() {
    const int32_t count = fitting(ptr_end_ - ptr_next_, kBoundaryBatch);
    known_ = strip_.rows;
    if (count == 0) return;
    const Ub<int32_t> batch = entries_[count_];
    order<HardEvent::V_MTE2>();
    ptr_.load_to(raw_, ptr_next_, count);
    order<HardEvent::MTE2_V>();
    order<HardEvent::S_V>();
    if (ptr_.is_64_bit()) vec::take_word(batch, raw_, vec::Word::kLow, count);
    vec::add(batch, ptr_.is_64_bit() ? batch : raw_, static_cast<int32_t>(-strip_.begin), count);
    order<HardEvent::V_S>();
    const int32_t last = batch.GetValue(count - 1), rows = last - batch.GetValue(0);
    ptr_next_ += count;
    if (ptr_next_ < ptr_end_) known_ = last;
    count_ += rows < count - 1 ? drop_repeats(batch, count, last) : count;
    if (rows > 0) return;
    int64_t unused = ptr_end_;
    locate(strip_.begin + last + 1, ptr_next_, unused);
  }

  // Leaves out the empty groups, but repeats the last entry up to a block. Returns the new count.
  __aicore__ inline int32_t drop_repeats(const Ub<int32_t>& batch, int32_t count, int32_t last) {
    const Ub<int32_t> following = raw_[kBoundaryBatch];
    order<HardEvent::S_V>();
    vec::mul(raw_, iota_, 4, count - 1);
    vec::gather(following, batch, raw_, 4, count - 1);
    vec::pad(batch, 0, count);
    vec::equal(changes_, batch, following, count - 1);
    vec::bit_not(changes_, changes_, vec::mask_words(count - 1));
    const int32_t kept = vec::compress(raw_, batch, changes_, count - 1);
    vec::fill(batch[kept / kBlockWords * kBlockWords], last, kBlockWords);
    if (kept > 0) vec::copy(batch, raw_, kept);
    order<HardEvent::V_S>();
    return round_up(kept + 1, kBlockWords);
  }

  // A change between rows i and i + 1 is a boundary at i + 1.
  __aicore__ inline void refill_from_changes(int32_t position) {
    const int64_t first = (strip_.begin + position) / 8 * 8;
    const int64_t strip_end = strip_.begin + strip_.rows;
    const int32_t pairs = fitting(smaller(strip_end, args_.rows - 1) - first, capacity_);
    const int32_t offset = static_cast<int32_t>(first - strip_.begin);
    count_ = 0;
    known_ = offset + pairs;
    if (pairs > 0) {
      load_changes(first, pairs);
      count_ = vec::compress(entries_, iota_, changes_, pairs);
      if (count_ > 0) vec::add(entries_, entries_, offset + 1, count_);
    }
    order<HardEvent::V_S>();
    if (strip_end == args_.rows && known_ == strip_.rows - 1) {
      entries_.SetValue(count_++, ++known_);
      order<HardEvent::S_V>();
    }
  }

  __aicore__ inline void load_changes(int64_t first, int32_t pairs) {
    const grouping::Layout layout = {args_.rows};
    order<HardEvent::V_MTE2>();
    if (args_.permuted) {
      load(raw_, global<int32_t>(args_.grouping)[layout.records() + first * kRecordWords],
           (pairs + 1) * kRecordWords);
    } else {
      load(as<uint8_t>(changes_), global<uint8_t>(args_.grouping)[4 * layout.changes() + first / 8],
           ceil_div(pairs, 8));
    }
    order<HardEvent::MTE2_V>();
    order<HardEvent::S_V>();
    if (!args_.permuted) return;
    vec::mul(keys_, iota_, kRecordWords * 4, pairs);
    vec::gather(next_keys_, raw_, keys_, kRecordWords * 4, pairs);
    vec::take_word(keys_, raw_, vec::Word::kLow, pairs);
    vec::pad(keys_, 0, pairs);
    vec::equal(changes_, keys_, next_keys_, pairs);
    vec::bit_not(changes_, changes_, vec::mask_words(pairs));
  }

  const Arguments& args_;
  Integers ptr_;
  int32_t capacity_;
  Ub<int32_t> iota_, padded_, entries_, raw_, keys_, next_keys_;
  vec::Mask changes_;
  Span strip_ = {0, 0};  // As far as it reaches.
  int32_t own_rows_ = 0;
  int64_t ptr_next_ = 0, ptr_end_ = 0;
  int32_t count_ = 0;
  int32_t known_ = 0;  // The entries hold every boundary from `position_` up to here.
  int32_t position_ = 0;
};

}  // namespace ascend_ragged::group_softmax
