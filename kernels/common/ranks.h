// Counts, for each of a run of consecutive integers, the entries of a sorted list that are not
// above it. Merging the two lists costs about as much as three steps of a binary search.
#pragma once

#include "sort.h"

namespace ascend_ragged {

class Ranks {
 public:
  // Takes up to `capacity` integers, and as many entries. `iota` reaches twice that.
  __aicore__ inline Ranks(TPipe& pipe, int32_t capacity, const Ub<int32_t>& iota,
                          const Ub<int32_t>& spare)
      : iota_(iota),
        run_records_(scratch<int32_t>(pipe, capacity * kRecordWords)),
        of_the_run_(vec::new_mask(pipe, 2 * capacity)) {
    make_records(run_records_, spare, iota, 0, capacity);
  }

  // to[i] = the entries that are at most `first + i`. The spares hold 4 and 2 words for each of
  // `capacity`, rounded up to whole repeats, and are left undefined.
  __aicore__ inline void find(const Ub<int32_t>& to, const Ub<int32_t>& entries,
                              int32_t entry_count, int32_t first, int32_t count,
                              const Ub<int32_t>& merged, const Ub<int32_t>& spare) {
    vec::add(merged, entries, -first, entry_count);
    vec::max(merged, merged, 0, entry_count);
    make_records(spare, merged, merged, 1, entry_count);
    const uint16_t lengths[4] = {static_cast<uint16_t>(count), static_cast<uint16_t>(entry_count),
                                 0, 0};
    const Ub<float> run = as<float>(run_records_);
    AscendC::MrgSort(as<float>(merged),
                     AscendC::MrgSortSrcList<float>(run, as<float>(spare), run, run),
                     AscendC::MrgSort4Info(lengths, false, 0b11, 1));
    vec::barrier();
    const int32_t both = count + entry_count;
    // Only a key's parity is left of each record, and narrowing keeps 0 apart from the rest.
    vec::shift_left(as<uint32_t>(merged), as<uint32_t>(merged), 31, both * kRecordWords);
    vec::cast(spare, as<int64_t>(merged), AscendC::RoundMode::CAST_NONE, both);
    vec::pad(spare, 0, both);
    vec::equal(of_the_run_, spare, 0, both);
    vec::compress(merged, iota_, of_the_run_, both);
    vec::sub(to, merged, iota_, count);
  }

 private:
  // The merge takes falling floats, so a larger value gets a smaller key. A key's lowest bit says
  // which list it is from. Widening it to 64 bits adds the payload that a record must have.
  __aicore__ inline static void make_records(const Ub<int32_t>& to, const Ub<int32_t>& keys,
                                             const Ub<int32_t>& values, int32_t parity,
                                             int32_t count) {
    constexpr int32_t kKeyOfZero = 0x40000000;
    vec::mul(keys, values, -2, count);
    vec::add(keys, keys, kKeyOfZero + parity, count);
    vec::cast(as<int64_t>(to), keys, AscendC::RoundMode::CAST_NONE, count);
  }

  Ub<int32_t> iota_, run_records_;
  vec::Mask of_the_run_;
};

}  // namespace ascend_ragged
