// Second half of the sample sort: each core collects its bucket's piece of every tile and sorts
// them. Afterwards neighbouring records have the same key exactly when their edges share an id.
#include "../common/record_window.h"
#include "../common/sort.h"
#include "findings.h"

namespace ascend_ragged::device {

// Where one bucket's records lie in the partition's tiles.
class Pieces {
 public:
  __aicore__ inline Pieces(TPipe& pipe, GM_ADDR splits, int64_t edges, int32_t tile_edges)
      : splits_(pipe, 1024),
        edges_(edges),
        tile_edges_(tile_edges),
        bucket_(static_cast<int32_t>(AscendC::GetBlockIdx())),
        is_last_(bucket_ + 1 == AscendC::GetBlockNum()) {
    splits_.open(global<int32_t>(splits)[bucket_], tiles(), 2, grouping::kSplitsPerTile);
  }

  __aicore__ inline int64_t tiles() const { return ceil_div<int64_t>(edges_, tile_edges_); }
  __aicore__ inline int32_t begin(int64_t tile) { return bucket_ == 0 ? 0 : splits_.word(tile, 0); }
  __aicore__ inline int32_t end(int64_t tile) {
    return is_last_ ? fitting(edges_ - tile * tile_edges_, tile_edges_) : splits_.word(tile, 1);
  }

 private:
  RecordWindow<int32_t> splits_;
  int64_t edges_;
  int32_t tile_edges_, bucket_;
  bool is_last_;
};

// Joins runs of words in GM. They pass through UB in batches, so that their latencies overlap.
class Joiner {
 public:
  __aicore__ inline Joiner(const Ub<int32_t>& buffer, int32_t capacity, const Gm<int32_t>& to)
      : buffer_(buffer), to_(to), capacity_(capacity) {}

  __aicore__ inline void append(const Gm<int32_t>& from, int32_t words) {
    if (runs_ == kMaxRuns || used_ + words > capacity_) flush();
    load(buffer_[used_], from, words);
    lengths_[runs_++] = words;
    used_ += round_up(words, kBlockWords);
  }

  __aicore__ inline void flush() {
    order<HardEvent::MTE2_MTE3>();
    for (int32_t run = 0, at = 0; run < runs_; ++run) {
      store(to_[written_], buffer_[at], lengths_[run]);
      written_ += lengths_[run];
      at += round_up(lengths_[run], kBlockWords);
    }
    order<HardEvent::MTE3_MTE2>();
    runs_ = used_ = 0;
  }

 private:
  static constexpr int32_t kMaxRuns = 64;

  Ub<int32_t> buffer_;
  Gm<int32_t> to_;
  int64_t written_ = 0;
  int32_t capacity_, used_ = 0, runs_ = 0;
  int32_t lengths_[kMaxRuns];
};

// Tells apart ids of more than kKeyBits bits by sorting again on the bits that the first key lacks.
// Each pass fetches every edge's id by a transfer of its own.
class WideIds {
 public:
  enum class Key { kMiddleBits, kTopBits, kGroupLabel };

  __aicore__ inline WideIds(TPipe& pipe, const Integers& ids)
      : ids_(ids),
        records_(scratch<int32_t>(pipe, kBatch * kRecordWords)),
        fetched_(scratch<int32_t>(pipe, kBatch * kBlockWords)) {}

  __aicore__ inline void rekey(const Gm<int32_t>& records, int64_t count, Key key) {
    for (int64_t first = 0; first < count; first += kBatch) {
      const int32_t batch = fitting(count - first, kBatch);
      order<HardEvent::MTE3_MTE2>();
      load_for_scalar(records_, records[first * kRecordWords], batch * kRecordWords);
      for (int32_t i = 0; i < batch; ++i) {
        ids_.load_to(fetched_[i * kBlockWords], records_.GetValue(i * kRecordWords + 1), 1);
      }
      order<HardEvent::MTE2_S>();
      for (int32_t i = 0; i < batch; ++i) {
        if (records_.GetValue(i * kRecordWords) == grouping::kBadKey) continue;
        const int64_t id = ids_.is_64_bit() ? as<int64_t>(fetched_).GetValue(i * kBlockWords / 2)
                                            : fetched_.GetValue(i * kBlockWords);
        records_.SetValue(i * kRecordWords, grouping::kFirstKey + key_of(id, key));
      }
      store_from_scalar(records[first * kRecordWords], records_, batch * kRecordWords);
    }
  }

 private:
  static constexpr int32_t kBatch = 512;

  __aicore__ inline int32_t key_of(int64_t id, Key key) {
    constexpr int32_t kBits = grouping::kKeyBits;
    if (key == Key::kMiddleBits) return static_cast<int32_t>((id >> kBits) & ((1 << kBits) - 1));
    if (key == Key::kTopBits) return static_cast<int32_t>(id >> (2 * kBits));
    // A label need only differ from its neighbours', in this bucket and the ones beside it.
    if (id != previous_id_) parity_ ^= 1;
    previous_id_ = id;
    return 2 * static_cast<int32_t>(AscendC::GetBlockIdx()) + parity_;
  }

  Integers ids_;
  Ub<int32_t> records_, fetched_;
  int64_t previous_id_ = -1;
  int32_t parity_ = 0;
};

__aicore__ inline void list_edges(const Gm<int32_t>& list, const Gm<int32_t>& records,
                                  int64_t count, const Ub<int32_t>& staging, const Ub<int32_t>& bad,
                                  const Ub<int32_t>& edges) {
  for (int64_t first = 0; first < count; first += grouping::kSortTile) {
    const int32_t batch = fitting(count - first, grouping::kSortTile);
    order<HardEvent::MTE3_MTE2>();
    load(staging, records[first * kRecordWords], batch * kRecordWords);
    order<HardEvent::MTE2_V>();
    vec::take_word(bad, staging, vec::Word::kLow, batch);
    vec::take_word(edges, staging, vec::Word::kHigh, batch);
    vec::add(bad, bad, -grouping::kFirstKey, batch);
    vec::clamp(bad, bad, -1, 0, batch);
    vec::shift_left(as<uint32_t>(bad), as<uint32_t>(bad), 31, batch);
    vec::add(edges, edges, bad, batch);
    order<HardEvent::V_MTE3>();
    store(list[first], edges, batch);
  }
}

}  // namespace ascend_ragged::device

extern "C" __global__ __aicore__ void ragged_sort_buckets(
    GM_ADDR index, GM_ADDR findings, GM_ADDR tile_records, GM_ADDR splits, GM_ADDR records,
    GM_ADDR spare_records, GM_ADDR edge_list, int64_t edges, int64_t largest_id, int32_t id_bytes,
    int32_t survey_cores, int32_t tile_edges) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const int32_t found = read_findings(pipe, findings, survey_cores);
  if (!(found & grouping::kDisordered)) return;

  Sorter sorter(pipe, grouping::kSortTile);
  Pieces pieces(pipe, splits, edges, tile_edges);
  int64_t first = 0;
  for (int64_t tile = 0; tile < pieces.tiles(); ++tile) first += pieces.begin(tile);
  const Gm<int32_t> bucket = global<int32_t>(records)[first * kRecordWords];
  const Gm<int32_t> spare = global<int32_t>(spare_records)[first * kRecordWords];

  constexpr int32_t kTileWords = grouping::kSortTile * kRecordWords;
  const Ub<int32_t> staging = scratch<int32_t>(pipe, kTileWords);
  Joiner joiner(staging, kTileWords, bucket);
  int64_t count = 0;
  for (int64_t tile = 0; tile < pieces.tiles(); ++tile) {
    const int32_t begin = pieces.begin(tile);
    const int32_t length = pieces.end(tile) - begin;
    if (length == 0) continue;
    joiner.append(global<int32_t>(tile_records)[(tile * tile_edges + begin) * kRecordWords],
                  length * kRecordWords);
    count += length;
  }
  joiner.flush();
  sorter.sort_in_gm(bucket, spare, count);

  if (found & grouping::kWideIds) {
    WideIds wide(pipe, Integers(index, id_bytes));
    wide.rekey(bucket, count, WideIds::Key::kMiddleBits);
    sorter.sort_in_gm(bucket, spare, count);
    if (id_bytes == 8 && (largest_id >> (2 * grouping::kKeyBits)) > 0) {
      wide.rekey(bucket, count, WideIds::Key::kTopBits);
      sorter.sort_in_gm(bucket, spare, count);
    }
    wide.rekey(bucket, count, WideIds::Key::kGroupLabel);
  }
  list_edges(global<int32_t>(edge_list)[first], bucket, count, staging, sorter.keys(),
             sorter.payloads());
}
