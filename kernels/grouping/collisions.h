// Tells apart wide ids that share a key, in a bucket that is sorted by key. Few keys stand for
// several ids, so only the stretches that hold one are sorted again.
#pragma once

#include "../common/scattered_rows.h"
#include "../common/sort.h"
#include "../common/word_reader.h"
#include "launch.h"

namespace ascend_ragged::grouping {

class Collisions {
 public:
  __aicore__ inline Collisions(TPipe& pipe, Sorter& sorter, GM_ADDR ids, int32_t id_bytes,
                               int64_t largest_id)
      : sorter_(sorter),
        ids_(global<uint8_t>(ids)),
        id_bytes_(id_bytes),
        has_top_bits_(id_bytes == 8 && (largest_id >> kFirstTopBit) > 0),
        records_(scratch<int32_t>(pipe, kBatch * kRecordWords)),
        fetched_(scratch<int32_t>(pipe, kBatch * kBlockWords)),
        edges_(vec::zeros<int32_t>(pipe, kBatch)),
        slot_offsets_(scratch<int32_t>(pipe, kBatch)),
        found_(scratch<int32_t>(pipe, kBatch)),
        collide_(vec::new_mask(pipe, kBatch)),
        same_(vec::new_mask(pipe, kBatch)),
        high_same_(vec::new_mask(pipe, kBatch)) {
    vec::mul(slot_offsets_, sorter.record_offsets(), kBlockWords / kRecordWords, kBatch);
  }

  __aicore__ inline void separate(const Gm<int32_t>& records, const Gm<int32_t>& spare,
                                  int64_t count) {
    int64_t done = 0;  // The end of the last stretch.
    for (int64_t first = 0; first + 1 < count; first = larger(first + kBatch - 1, done)) {
      const int32_t found = find(records, first, fitting(count - first, kBatch));
      for (int32_t i = 0; i < found;) {
        const int64_t at = first + found_at(i++);
        if (at < done) continue;
        int64_t last = at;
        while (i < found && first + found_at(i) - last <= kNear) last = first + found_at(i++);
        const int64_t begin = last_with_key(records, count, at, -1);
        done = last_with_key(records, count, last, 1) + 1;
        sort_by_id(records[begin * kRecordWords], spare[begin * kRecordWords], done - begin);
      }
    }
  }

 private:
  enum class Key { kMiddleBits, kTopBits, kGroupLabel };
  static constexpr int32_t kFirstTopBit = kHashBits + kKeyBits;
  static constexpr int32_t kBatch = 512;
  // Starting a stretch costs about as much as this many records in it.
  static constexpr int32_t kNear = 64;

  // Reads records, and the id of each one's edge into a block of its own, padded with zeros.
  __aicore__ inline void fetch(const Gm<int32_t>& records, int64_t first, int32_t count) {
    order<HardEvent::MTE3_MTE2>();
    order<HardEvent::V_MTE2>();
    order<HardEvent::S_MTE2>();
    load(records_, records[first * kRecordWords], count * kRecordWords);
    order<HardEvent::MTE2_V>();
    order<HardEvent::S_V>();
    vec::gather(edges_, records_, sorter_.record_offsets(), 4, count);
    order<HardEvent::V_S>();
    WordReader edges(edges_);
    RowLoader ids(as<uint8_t>(fetched_), ids_, id_bytes_, kBlockBytes);
    for (int32_t i = 0; i < count; ++i) ids.copy(i, static_cast<int64_t>(edges.at(i)) * id_bytes_);
    ids.flush();
  }

  // Lists the records whose successor has the same key but another id, and returns their number.
  __aicore__ inline int32_t find(const Gm<int32_t>& records, int64_t first, int32_t count) {
    const int32_t pairs = count - 1, words = vec::mask_words(pairs);
    fetch(records, first, count);
    mark_repeats(collide_, records_, sorter_.record_offsets(), 0, kRecordWords, pairs);
    vec::equal(same_, sorter_.keys(), kBadKey, pairs);
    vec::bit_not(same_, same_, words);
    vec::bit_and(collide_, collide_, same_, words);
    order<HardEvent::MTE2_V>();
    mark_repeats(same_, fetched_, slot_offsets_, 0, kBlockWords, pairs);
    mark_repeats(high_same_, fetched_, slot_offsets_, 1, kBlockWords, pairs);
    vec::bit_and(same_, same_, high_same_, words);
    vec::bit_not(same_, same_, words);
    vec::bit_and(collide_, collide_, same_, words);
    const int32_t found = vec::compress(found_, slot_offsets_, collide_, pairs);
    order<HardEvent::V_S>();
    return found;
  }

  __aicore__ inline int32_t found_at(int32_t i) const { return found_.GetValue(i) / kBlockBytes; }

  // Marks the items whose `word` the next item repeats, and leaves that word in the sorter's keys.
  __aicore__ inline void mark_repeats(const vec::Mask& to, const Ub<int32_t>& items,
                                      const Ub<int32_t>& offsets, int32_t word, int32_t item_words,
                                      int32_t pairs) {
    vec::gather(sorter_.keys(), items, offsets, 4 * word, pairs);
    vec::gather(sorter_.payloads(), items, offsets, 4 * (word + item_words), pairs);
    vec::equal(to, sorter_.keys(), sorter_.payloads(), pairs);
  }

  // The farthest record in `direction` with the key of record `at`. Steps double, then halve.
  __aicore__ inline int64_t last_with_key(const Gm<int32_t>& records, int64_t count, int64_t at,
                                          int64_t direction) {
    order<HardEvent::MTE3_MTE2>();
    order<HardEvent::V_MTE2>();
    const int32_t key = read_key(records, at);
    bool overshot = false;
    for (int64_t step = 1; step > 0; step = overshot ? step / 2 : step * 2) {
      const int64_t next = at + direction * step;
      if (next >= 0 && next < count && read_key(records, next) == key) {
        at = next;
      } else {
        overshot = true;
      }
    }
    return at;
  }

  __aicore__ inline int32_t read_key(const Gm<int32_t>& records, int64_t at) {
    load_for_scalar(records_, records[at * kRecordWords], 1);
    return records_.GetValue(0);
  }

  // An id's key and its bits from kHashBits up determine it, so stable sorts by those bits bring
  // each id's records together.
  __aicore__ inline void sort_by_id(const Gm<int32_t>& records, const Gm<int32_t>& spare,
                                    int64_t count) {
    for (Key key = Key::kMiddleBits;;) {
      rekey(records, count, key);
      if (key == Key::kGroupLabel) return;
      sorter_.sort_in_gm(records, spare, count);
      key = key == Key::kMiddleBits && has_top_bits_ ? Key::kTopBits : Key::kGroupLabel;
    }
  }

  __aicore__ inline void rekey(const Gm<int32_t>& records, int64_t count, Key key) {
    for (int64_t first = 0; first < count; first += kBatch) {
      const int32_t batch = fitting(count - first, kBatch);
      fetch(records, first, batch);
      order<HardEvent::MTE2_S>();
      for (int32_t i = 0; i < batch; ++i) {
        const int64_t id = as<int64_t>(fetched_).GetValue(i * kBlockWords / 2);
        records_.SetValue(i * kRecordWords, kFirstKey + key_of(id, key));
      }
      store_from_scalar(records[first * kRecordWords], records_, batch * kRecordWords);
    }
  }

  __aicore__ inline int32_t key_of(int64_t id, Key key) {
    constexpr int32_t kKeys = 1 << kKeyBits;
    if (key == Key::kMiddleBits) return static_cast<int32_t>(id >> kHashBits & (kKeys - 1));
    if (key == Key::kTopBits) return static_cast<int32_t>(id >> kFirstTopBit);
    // A label need only differ from its neighbours: hashed keys, and labels here or in other
    // buckets.
    if (id != previous_id_) parity_ ^= 1;
    previous_id_ = id;
    return kKeys + 2 * static_cast<int32_t>(AscendC::GetBlockIdx()) + parity_;
  }

  Sorter& sorter_;
  Gm<uint8_t> ids_;
  int32_t id_bytes_;
  bool has_top_bits_;
  Ub<int32_t> records_, fetched_, edges_, slot_offsets_, found_;
  vec::Mask collide_, same_, high_same_;
  int64_t previous_id_ = -1;
  int32_t parity_ = 0;
};

}  // namespace ascend_ragged::grouping
