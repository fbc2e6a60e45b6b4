// A stable descending sort of 8-byte records: a positive float key, then a 32-bit payload.
#pragma once

#include "vector.h"

namespace ascend_ragged {

constexpr int32_t kRecordWords = 2;

// One core's sorter. Its buffers must be the pipe's first, since Sort32 wants them 256 B aligned.
class Sorter {
 public:
  __aicore__ inline Sorter(TPipe& pipe, int32_t capacity)
      : capacity_(capacity),
        front_(scratch<int32_t>(pipe, capacity * kRecordWords)),
        back_(scratch<int32_t>(pipe, capacity * kRecordWords)),
        keys_(vec::zeros<int32_t>(pipe, capacity)),
        payloads_(vec::zeros<int32_t>(pipe, capacity)),
        record_offsets_(vec::new_iota(pipe, capacity)) {
    vec::mul(record_offsets_, record_offsets_, kRecordWords * 4, capacity);
  }

  // The caller writes `count` keys and payloads before it calls sort(count).
  __aicore__ inline const Ub<int32_t>& keys() const { return keys_; }
  __aicore__ inline const Ub<int32_t>& payloads() const { return payloads_; }
  // 0, 8, 16, ... A Gather with these takes a word of each record in half the time of GatherMask.
  __aicore__ inline const Ub<int32_t>& record_offsets() const { return record_offsets_; }

  // Fills the keys and the payloads from records.
  __aicore__ inline void unpack(const Ub<int32_t>& records, int32_t count) {
    vec::gather(keys_, records, record_offsets_, 0, count);
    vec::gather(payloads_, records, record_offsets_, 4, count);
  }

  // The sorted records, which last until the next call.
  __aicore__ inline Ub<int32_t> sort(int32_t count) {
    const int32_t padded = round_up(count, kGroup);
    if (padded > count) {  // Keys of 0 sort last.
      uint64_t padding[2] = {uint64_t{0xFFFFFFFF} >> count % kGroup << count % kGroup, 0};
      AscendC::Duplicate(keys_[padded - kGroup], 0, padding, 1, 1, 8);
      AscendC::Duplicate(payloads_[padded - kGroup], 0, padding, 1, 1, 8);
      vec::barrier();
    }
    order<HardEvent::MTE3_V>();
    AscendC::Sort32(as<float>(front_), as<float>(keys_), as<uint32_t>(payloads_), padded / kGroup);
    vec::barrier();
    bool in_front = true;
    for (int32_t run = kGroup; run < padded; run *= kWays, in_front = !in_front) {
      merge_level(in_front ? back_ : front_, in_front ? front_ : back_, padded, run);
    }
    return in_front ? front_ : back_;
  }

  // Sorts any number of records in GM, with as many again in `spare`.
  __aicore__ inline void sort_in_gm(const Gm<int32_t>& records, const Gm<int32_t>& spare,
                                    int64_t count) {
    bool in_records = true;
    for (int64_t run = capacity_; run < count; run *= kWays) in_records = !in_records;
    sort_runs(in_records ? records : spare, records, count);
    for (int64_t run = capacity_; run < count; run *= kWays, in_records = !in_records) {
      for (int64_t first = 0; first < count; first += run * kWays) {
        merge_runs((in_records ? spare : records)[first * kRecordWords],
                   (in_records ? records : spare)[first * kRecordWords],
                   smaller(count - first, run * kWays), run);
      }
    }
  }

 private:
  static constexpr int32_t kGroup = 32;
  static constexpr int32_t kWays = 4;

  // Merges the `lists` lists that lie `spacing` records apart in `from`.
  __aicore__ inline void merge(const Ub<int32_t>& to, const Ub<int32_t>& from, int32_t spacing,
                               const uint16_t (&lengths)[kWays], int32_t lists, int32_t repeats,
                               bool stop_when_one_ends) {
    if (lists == 1) {
      vec::copy(to, from, lengths[0] * kRecordWords);
      return;
    }
    const Ub<float> source = as<float>(from);
    const int32_t step = spacing * kRecordWords;
    const AscendC::MrgSortSrcList<float> sources(
        source, source[step], source[lists > 2 ? 2 * step : 0], source[lists > 3 ? 3 * step : 0]);
    AscendC::MrgSort(
        as<float>(to), sources,
        AscendC::MrgSort4Info(lengths, stop_when_one_ends, static_cast<uint16_t>((1 << lists) - 1),
                              static_cast<uint16_t>(repeats)));
    vec::barrier();
  }

  __aicore__ inline void merge_level(const Ub<int32_t>& to, const Ub<int32_t>& from, int32_t count,
                                     int32_t run) {
    const int32_t full_merges = count / (run * kWays);
    const int32_t done = full_merges * run * kWays;
    uint16_t lengths[kWays];
    for (int32_t i = 0; i < kWays; ++i) lengths[i] = static_cast<uint16_t>(run);
    if (full_merges > 0) merge(to, from, run, lengths, kWays, full_merges, false);
    if (done == count) return;
    for (int32_t i = 0; i < kWays; ++i) {
      lengths[i] = static_cast<uint16_t>(smaller(larger(count - done - i * run, 0), run));
    }
    merge(to[done * kRecordWords], from[done * kRecordWords], run, lengths,
          ceil_div(count - done, run), 1, false);
  }

  __aicore__ inline void sort_runs(const Gm<int32_t>& to, const Gm<int32_t>& from, int64_t count) {
    for (int64_t first = 0; first < count; first += capacity_) {
      const int32_t run = fitting(count - first, capacity_);
      order<HardEvent::MTE3_MTE2>();
      order<HardEvent::V_MTE2>();
      load(front_, from[first * kRecordWords], run * kRecordWords);

      order<HardEvent::MTE2_V>();
      unpack(front_, run);
      const Ub<int32_t> sorted = sort(run);
      order<HardEvent::V_MTE3>();
      store(to[first * kRecordWords], sorted, run * kRecordWords);
    }
  }

  // Streams up to four runs through UB. A merge stops where its first window runs dry, since what
  // follows in that run may precede the rest of the other windows.
  __aicore__ inline void merge_runs(const Gm<int32_t>& to, const Gm<int32_t>& from, int64_t count,
                                    int64_t run) {
    const int32_t window = capacity_ / kWays;
    int64_t next[kWays];
    for (int32_t i = 0; i < kWays; ++i) next[i] = i * run;
    order<HardEvent::MTE3_MTE2>();
    for (int64_t written = 0; written < count;) {
      uint16_t lengths[kWays] = {0, 0, 0, 0};
      int32_t run_of_list[kWays];
      int32_t lists = 0;
      order<HardEvent::V_MTE2>();
      for (int32_t i = 0; i < kWays; ++i) {
        const int64_t left = smaller((i + 1) * run, count) - next[i];
        if (left <= 0) continue;
        lengths[lists] = static_cast<uint16_t>(fitting(left, window));
        load(front_[lists * window * kRecordWords], from[next[i] * kRecordWords],
             lengths[lists] * kRecordWords);
        run_of_list[lists++] = i;
      }
      order<HardEvent::MTE2_V>();
      order<HardEvent::MTE3_V>();
      merge(back_, front_, window, lengths, lists, 1, true);
      order<HardEvent::V_S>();
      if (lists > 1) AscendC::GetMrgSortResult(lengths[0], lengths[1], lengths[2], lengths[3]);
      int32_t merged = 0;
      for (int32_t list = 0; list < lists; ++list) {
        next[run_of_list[list]] += lengths[list];
        merged += lengths[list];
      }
      order<HardEvent::V_MTE3>();
      store(to[written * kRecordWords], back_, merged * kRecordWords);
      written += merged;
    }
  }

  int32_t capacity_;
  Ub<int32_t> front_, back_, keys_, payloads_, record_offsets_;
};

}  // namespace ascend_ragged
