// Second half of the sample sort: each core collects its bucket's piece of every tile and sorts
// them. Afterwards neighbouring records have the same key exactly when their edges share an id.
#include "../common/record_window.h"
#include "collisions.h"
#include "findings.h"

namespace ascend_ragged::grouping {

// Where one bucket's records lie in the partition's tiles.
class Pieces {
 public:
  __aicore__ inline Pieces(TPipe& pipe, GM_ADDR splits, int64_t edges, int32_t tile_edges)
      : splits_(pipe, 1024),
        edges_(edges),
        tile_edges_(tile_edges),
        bucket_(static_cast<int32_t>(AscendC::GetBlockIdx())),
        is_last_(bucket_ + 1 == AscendC::GetBlockNum()) {
    splits_.open(global<int32_t>(splits)[bucket_], tiles(), 2, kSplitsPerTile);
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

__aicore__ inline void list_edges(const Gm<int32_t>& list, const Gm<int32_t>& records,
                                  int64_t count, const Ub<int32_t>& staging, Sorter& sorter) {
  const Ub<int32_t> bad = sorter.keys(), edges = sorter.payloads();
  for (int64_t first = 0; first < count; first += kSortTile) {
    const int32_t batch = fitting(count - first, kSortTile);
    order<HardEvent::MTE3_MTE2>();
    load(staging, records[first * kRecordWords], batch * kRecordWords);
    order<HardEvent::MTE2_V>();
    sorter.unpack(staging, batch);
    vec::add(bad, bad, -kFirstKey, batch);
    vec::clamp(bad, bad, -1, 0, batch);
    vec::shift_left(as<uint32_t>(bad), as<uint32_t>(bad), 31, batch);
    vec::add(edges, edges, bad, batch);
    order<HardEvent::V_MTE3>();
    store(list[first], edges, batch);
  }
}

static __aicore__ inline void run(const SortLaunch& args) {
  TPipe pipe;
  const int32_t found = read_findings(pipe, args.grouping);
  if (!(found & kDisordered)) return;

  const Layout layout = {args.edges};
  Sorter sorter(pipe, kSortTile);
  Pieces pieces(pipe, args.splits, args.edges, args.tile_edges);
  int64_t first = 0;
  for (int64_t tile = 0; tile < pieces.tiles(); ++tile) first += pieces.begin(tile);
  const Gm<int32_t> bucket =
      global<int32_t>(args.grouping)[layout.records() + first * kRecordWords];
  const Gm<int32_t> spare = global<int32_t>(args.spare_records)[first * kRecordWords];

  constexpr int32_t kTileWords = kSortTile * kRecordWords;
  const Ub<int32_t> staging = scratch<int32_t>(pipe, kTileWords);
  Joiner joiner(staging, kTileWords, bucket);
  int64_t count = 0;
  for (int64_t tile = 0; tile < pieces.tiles(); ++tile) {
    const int32_t begin = pieces.begin(tile);
    const int32_t length = pieces.end(tile) - begin;
    if (length == 0) continue;
    joiner.append(
        global<int32_t>(args.tile_records)[(tile * args.tile_edges + begin) * kRecordWords],
        length * kRecordWords);
    count += length;
  }
  joiner.flush();
  sorter.sort_in_gm(bucket, spare, count);

  if (found & kWideIds) {
    Collisions collisions(pipe, sorter, args.index, args.id_bytes, args.largest_id);
    collisions.separate(bucket, spare, count);
  }
  list_edges(global<int32_t>(args.grouping)[layout.list() + first], bucket, count, staging, sorter);
}

}  // namespace ascend_ragged::grouping

extern "C" __global__ __aicore__ void ragged_sort_buckets(RAGGED_PARAMETERS(RAGGED_SORT)) {
  RAGGED_RUN(grouping::SortLaunch, RAGGED_SORT);
}
