// Walks a strip of rows and cuts it at group boundaries, whether those come from ptr, from the
// survey's change bits or from the sort's keys. Positions here count from the strip's first row.
#pragma once

#include "../common/search.h"
#include "../common/sort.h"
#include "arguments.h"

namespace ascend_ragged::device {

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
        ptr_(args.boundaries, args.ptr_bytes),
        capacity_(args.boundary_capacity()),
        iota_(iota) {
    padded_ = vec::zeros<int32_t>(pipe, capacity_ + 2 * kBlockWords);
    entries_ = padded_[kBlockWords];
    if (args.ptr_count > 0) {
      raw_ = scratch<int32_t>(pipe, 2 * graph::kBoundaryBatch);
      return;
    }
    changes_ = vec::new_mask(pipe, capacity_);
    if (args.permuted) {
      raw_ = scratch<int32_t>(pipe, (capacity_ + 1) * kRecordWords);
      keys_ = vec::zeros<int32_t>(pipe, capacity_);
      next_keys_ = vec::zeros<int32_t>(pipe, capacity_);
    }
  }

  // Returns the first boundary in or at the end of the strip, or one past its end if it has none.
  // The cuts begin there.
  __aicore__ inline int32_t start(const Span& strip) {
    strip_ = strip;
    count_ = 0;
    known_ = -1;
    if (args_.ptr_count > 0) {
      int64_t unused = 0;
      locate(strip.begin, ptr_next_, unused);
      locate(strip.begin + strip.rows + 1, unused, ptr_end_);
    }
    position_ = strip.begin == 0 ? 0 : boundary_after(-1);
    return position_;
  }

  __aicore__ inline Cut next() {
    Cut cut = {Cut::kEnd, {strip_.begin + position_, 0}, {padded_, 0, 4, 0, false}, position_};
    if (position_ >= strip_.rows) return cut;
    const int32_t limit = smaller(position_ + args_.tile_rows, strip_.rows);
    if (known_ < limit) refill(position_);
    const int32_t first = entries_up_to(position_);
    const int32_t last = entries_up_to(limit);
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
    cut.span.rows = smaller(end, strip_.rows) - position_;
    position_ = end;
    return cut;
  }

 private:
  // Brackets the first entry of ptr that is at least `row`. Reading a few entries too many is
  // cheaper than the last steps of the search, unless they might not fit in 32 bits.
  __aicore__ inline void locate(int64_t row, int64_t& low, int64_t& high) const {
    const int64_t slack = args_.rows < (1 << 30) ? 64 : 0;
    low = 0;
    high = args_.ptr_count;
    while (high - low > slack) {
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
    do {
      ptr_next_ += entries_up_to(position);
      refill_from_ptr();
    } while (known_ <= position && known_ < strip_.rows);
  }

  __aicore__ inline void refill_from_ptr() {
    count_ = fitting(ptr_end_ - ptr_next_, graph::kBoundaryBatch);
    known_ = strip_.rows;
    if (count_ == 0) return;
    order<HardEvent::V_MTE2>();
    ptr_.load_to(raw_, ptr_next_, count_);
    order<HardEvent::MTE2_V>();
    order<HardEvent::S_V>();
    if (ptr_.is_64_bit()) vec::take_word(entries_, raw_, vec::Word::kLow, count_);
    vec::add(entries_, ptr_.is_64_bit() ? entries_ : raw_, static_cast<int32_t>(-strip_.begin),
             count_);
    order<HardEvent::V_S>();
    if (ptr_next_ + count_ < ptr_end_) known_ = entries_.GetValue(count_ - 1);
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
    order<HardEvent::V_MTE2>();
    if (args_.permuted) {
      load(raw_, global<int32_t>(args_.records)[first * kRecordWords], (pairs + 1) * kRecordWords);
    } else {
      load(as<uint8_t>(changes_), global<uint8_t>(args_.boundaries)[first / 8], ceil_div(pairs, 8));
    }
    order<HardEvent::MTE2_V>();
    order<HardEvent::S_V>();
    if (!args_.permuted) return;
    vec::mul(keys_, iota_, kRecordWords * 4, pairs);
    vec::gather(next_keys_, raw_, keys_, kRecordWords * 4, pairs);
    vec::take_word(keys_, raw_, vec::Word::kLow, pairs);
    vec::equal(changes_, keys_, next_keys_, pairs);
    vec::bit_not(changes_, changes_, vec::mask_words(pairs));
  }

  const Arguments& args_;
  Integers ptr_;
  int32_t capacity_;
  Ub<int32_t> iota_, padded_, entries_, raw_, keys_, next_keys_;
  vec::Mask changes_;
  Span strip_ = {0, 0};
  int64_t ptr_next_ = 0, ptr_end_ = 0;
  int32_t count_ = 0;
  int32_t known_ = 0;  // The entries hold every boundary from `position_` up to here.
  int32_t position_ = 0;
};

}  // namespace ascend_ragged::device
