// Tells apart ids of more than kKeyBits bits, in a bucket that is sorted by their first key. Few
// such keys stand for several ids, so only the stretches that hold one are sorted again.
#pragma once

#include "../common/scattered_rows.h"
#include "../common/sort.h"
#include "tiling.h"

namespace ascend_ragged::device {

class WideIds {
 public:
  __aicore__ inline WideIds(TPipe& pipe, Sorter& sorter, GM_ADDR ids, int32_t id_bytes,
                            int64_t largest_id)
      : sorter_(sorter),
        ids_(global<uint8_t>(ids)),
        id_bytes_(id_bytes),
        has_top_bits_(id_bytes == 8 && (largest_id >> (2 * grouping::kKeyBits)) > 0),
        records_(scratch<int32_t>(pipe, kBatch * kRecordWords)),
        fetched_(scratch<int32_t>(pipe, kBatch * kBlockWords)) {}

  __aicore__ inline void separate(const Gm<int32_t>& records, const Gm<int32_t>& spare,
                                  int64_t count) {
    int64_t begin = -1, end = 0;  // Of the stretch to sort again, if there is one.
    int64_t key_begin = 0, id = 0;
    int32_t key = 0;
    bool shared = false;  // Whether `key` has shown a second id.
    for (int64_t first = 0; first < count; first += kBatch) {
      const int32_t batch = fitting(count - first, kBatch);
      fetch(records, first, batch);
      for (int32_t i = 0; i < batch; ++i) {
        const int32_t next_key = key_at(i);
        if (next_key == grouping::kBadKey) break;
        if (next_key != key) {
          key = next_key;
          key_begin = first + i;
          id = id_at(i);
          shared = false;
        } else if (shared || id_at(i) != id) {
          shared = true;
          if (begin < 0) begin = key_begin;
          end = first + i + 1;
        }
      }
      if (begin >= 0 && (end <= first || first + batch == count)) {
        sort_by_id(records[begin * kRecordWords], spare[begin * kRecordWords], end - begin);
        begin = -1;
      }
    }
  }

 private:
  enum class Key { kMiddleBits, kTopBits, kGroupLabel };
  static constexpr int32_t kBatch = 512;

  __aicore__ inline void sort_by_id(const Gm<int32_t>& records, const Gm<int32_t>& spare,
                                    int64_t count) {
    rekey(records, count, Key::kMiddleBits);
    sorter_.sort_in_gm(records, spare, count);
    if (has_top_bits_) {
      rekey(records, count, Key::kTopBits);
      sorter_.sort_in_gm(records, spare, count);
    }
    rekey(records, count, Key::kGroupLabel);
  }

  // Reads records, and the id of each one's edge.
  __aicore__ inline void fetch(const Gm<int32_t>& records, int64_t first, int32_t count) {
    order<HardEvent::MTE3_MTE2>();
    load_for_scalar(records_, records[first * kRecordWords], count * kRecordWords);
    RowLoader ids(as<uint8_t>(fetched_), ids_, id_bytes_, kBlockBytes);
    for (int32_t i = 0; i < count; ++i) {
      ids.copy(i, static_cast<int64_t>(records_.GetValue(i * kRecordWords + 1)) * id_bytes_);
    }
    ids.flush();
    order<HardEvent::MTE2_S>();
  }

  __aicore__ inline int32_t key_at(int32_t i) const { return records_.GetValue(i * kRecordWords); }
  // The loader has padded an int32 with zeros.
  __aicore__ inline int64_t id_at(int32_t i) const {
    return as<int64_t>(fetched_).GetValue(i * kBlockWords / 2);
  }

  __aicore__ inline void rekey(const Gm<int32_t>& records, int64_t count, Key key) {
    for (int64_t first = 0; first < count; first += kBatch) {
      const int32_t batch = fitting(count - first, kBatch);
      fetch(records, first, batch);
      for (int32_t i = 0; i < batch; ++i) {
        records_.SetValue(i * kRecordWords, grouping::kFirstKey + key_of(id_at(i), key));
      }
      store_from_scalar(records[first * kRecordWords], records_, batch * kRecordWords);
    }
  }

  __aicore__ inline int32_t key_of(int64_t id, Key key) {
    constexpr int32_t kBits = grouping::kKeyBits;
    if (key == Key::kMiddleBits) return static_cast<int32_t>((id >> kBits) & ((1 << kBits) - 1));
    if (key == Key::kTopBits) return static_cast<int32_t>(id >> (2 * kBits));
    // A label need only differ from its neighbours: first keys, and labels here or in other
    // buckets.
    if (id != previous_id_) parity_ ^= 1;
    previous_id_ = id;
    return (1 << kBits) + 2 * static_cast<int32_t>(AscendC::GetBlockIdx()) + parity_;
  }

  Sorter& sorter_;
  Gm<uint8_t> ids_;
  int32_t id_bytes_;
  bool has_top_bits_;
  Ub<int32_t> records_, fetched_;
  int64_t previous_id_ = -1;
  int32_t parity_ = 0;
};

}  // namespace ascend_ragged::device
