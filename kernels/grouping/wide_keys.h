// Sort keys for an index that holds ids of more than kKeyBits bits.
//
// A key is twice a hash of the id, plus one unless the id is a splitter's. So an even key stands
// for one id, and may be spread over many buckets, as a hub must be. An odd key may stand for
// several, but lies in one bucket, where collisions.h tells them apart.
#pragma once

#include "../common/search.h"
#include "../common/sort.h"
#include "launch.h"

namespace ascend_ragged::grouping {

class WideKeys {
 public:
  // Borrows two buffers of `capacity` words, and the sorter's payloads until they are written.
  __aicore__ inline WideKeys(const Sorter& sorter, const Ub<int32_t>& low, const Ub<int32_t>& spare,
                             int32_t id_words, int64_t largest_id)
      : keys_(sorter.keys()),
        record_offsets_(sorter.record_offsets()),
        low_(low),
        high_(sorter.payloads()),
        spare_(spare),
        id_words_(id_words),
        largest_id_(largest_id) {}

  __aicore__ inline void allocate(TPipe& pipe, int32_t capacity) {
    places_ = scratch<int32_t>(pipe, capacity);
    splitter_low_ = scratch<int32_t>(pipe, kSplitsPerTile);
    splitter_high_ = scratch<int32_t>(pipe, kSplitsPerTile);
    condition_ = vec::new_mask(pipe, capacity);
  }

  // Gives the sorter each id's even key, and marks the ids that are in range.
  __aicore__ inline void hash(const vec::Mask& valid, const Ub<int32_t>& ids, int32_t count) {
    constexpr int32_t kOdd = 0x2C1B3C6D, kOtherOdd = 0x297A2D39, kEven = 0x3C6EF372;
    constexpr int32_t kRest = 32 - kHashBits;
    vec::shift_right(places_, record_offsets_, id_words_ == 2 ? 0 : 1, count);
    read_words(low_, high_, ids, places_, count);
    mark_valid(valid, count);

    // The upper bits are scrambled.
    vec::shift_right(as<uint32_t>(spare_), as<uint32_t>(low_), kHashBits, count);
    vec::mul(keys_, high_, kOdd, count);
    vec::add(keys_, keys_, spare_, count);
    vec::mul(keys_, keys_, kOtherOdd, count);
    vec::shift_right(as<uint32_t>(spare_), as<uint32_t>(keys_), 15, count);
    vec::add(keys_, keys_, spare_, count);
    vec::mul(keys_, keys_, kOdd, count);
    vec::shift_right(as<uint32_t>(keys_), as<uint32_t>(keys_), kRest, count);
    // x * (even * x + odd) permutes the lower kHashBits bits, so ids that collide differ above
    // those. A linear map would let two ranges of consecutive ids collide all along their length.
    vec::mul(spare_, low_, kEven, count);
    vec::add(spare_, spare_, kOtherOdd, count);
    vec::mul(spare_, spare_, low_, count);
    vec::add(keys_, keys_, spare_, count);

    vec::shift_left(as<uint32_t>(keys_), as<uint32_t>(keys_), kRest, count);
    vec::shift_right(as<uint32_t>(keys_), as<uint32_t>(keys_), kRest - 1, count);
    vec::add(keys_, keys_, kFirstKey, count);
  }

  __aicore__ inline void keep_splitters(const Ub<int32_t>& samples, const Ub<int32_t>& chosen) {
    vec::mul(places_, chosen, id_words_ * 4, kSplitsPerTile);
    read_words(splitter_low_, splitter_high_, samples, places_, kSplitsPerTile);
  }

  // Follows hash(). An id keeps its even key if the first splitter with that key is the same id.
  __aicore__ inline void make_others_odd(const Ub<int32_t>& splitter_keys, int32_t splitters,
                                         int32_t count) {
    bytes_before(places_, {splitter_keys, 0, 4, splitters, true}, keys_, spare_, count);
    vec::gather(spare_, splitter_low_, places_, 0, count);
    vec::sub(low_, low_, spare_, count);
    vec::gather(spare_, splitter_high_, places_, 0, count);
    vec::sub(high_, high_, spare_, count);
    vec::bit_or(as<uint16_t>(low_), as<uint16_t>(low_), as<uint16_t>(high_), 2 * count);
    vec::clamp(low_, low_, -1, 1, count);
    vec::mul(low_, low_, low_, count);
    vec::add(keys_, keys_, low_, count);
  }

 private:
  __aicore__ inline void read_words(const Ub<int32_t>& low, const Ub<int32_t>& high,
                                    const Ub<int32_t>& ids, const Ub<int32_t>& offsets,
                                    int32_t count) {
    vec::gather(low, ids, offsets, 0, count);
    if (id_words_ == 2) {
      vec::gather(high, ids, offsets, 4, count);
    } else {
      vec::shift_right(high, low, 31, count);
    }
  }

  __aicore__ inline void mark_valid(const vec::Mask& valid, int32_t count) {
    const int32_t words = vec::mask_words(count);
    const int32_t largest_high = static_cast<int32_t>(largest_id_ >> 32);
    const int32_t largest_low = static_cast<int32_t>((largest_id_ & 0xFFFFFFFF) - 0x80000000LL);
    vec::add(keys_, low_, vec::kInt32Min, count);  // A low word is unsigned.
    vec::min(spare_, keys_, largest_low, count);
    vec::equal(valid, spare_, keys_, count);
    vec::equal(condition_, high_, largest_high, count);
    vec::bit_and(valid, valid, condition_, words);
    if (largest_high == 0) return;
    vec::clamp(spare_, high_, 0, largest_high - 1, count);
    vec::equal(condition_, spare_, high_, count);
    vec::bit_or(valid, valid, condition_, words);
  }

  Ub<int32_t> keys_, record_offsets_, low_, high_, spare_, places_, splitter_low_, splitter_high_;
  vec::Mask condition_;
  int32_t id_words_;
  int64_t largest_id_;
};

}  // namespace ascend_ragged::grouping
