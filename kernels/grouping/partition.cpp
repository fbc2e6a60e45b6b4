// First half of the sample sort that groups a disordered index: sorts each tile of (key, edge)
// records and notes where each bucket begins in it.
#include "../common/search.h"
#include "../common/sort.h"
#include "findings.h"
#include "wide_keys.h"

namespace ascend_ragged::grouping {

class Partition {
 public:
  __aicore__ inline Partition(TPipe& pipe, const Integers& ids, int64_t largest_id, bool wide,
                              int32_t capacity)
      : sorter_(pipe, capacity),
        ids_(ids),
        largest_id_(largest_id),
        wide_(wide),
        buckets_(static_cast<int32_t>(AscendC::GetBlockNum())),
        word_(scratch<int32_t>(pipe, capacity)),
        spare_(vec::zeros<int32_t>(pipe, capacity)),
        wide_keys_(sorter_, word_, spare_, ids.words_each(), largest_id) {
    pipe.InitBuffer(tiles_, 2, capacity * ids.words_each() * sizeof(int32_t));
    pipe.InitBuffer(splits_, 2, kSplitsPerTile * sizeof(int32_t));
    if (wide) wide_keys_.allocate(pipe, capacity);
    valid_ = vec::new_mask(pipe, capacity);
    splitter_keys_ = scratch<int32_t>(pipe, kSplitsPerTile);
    splitter_edges_ = scratch<int32_t>(pipe, kSplitsPerTile);
  }

  __aicore__ inline void fetch(const Integers& ids, int64_t first, int32_t count) {
    Ub<int32_t> raw = tiles_.AllocTensor<int32_t>();
    ids.load_to(raw, first, count);
    tiles_.EnQue(raw);
  }

  // Every core sorts the same samples, and so picks the same splitters.
  __aicore__ inline void choose_splitters(int32_t samples, int32_t sample_stride) {
    Ub<int32_t> raw = tiles_.DeQue<int32_t>();
    make_keys(raw, samples);
    const Ub<int32_t> sorted = sort(0, samples);
    vec::mul(spare_, sorter_.record_offsets(), samples * 256 / buckets_, kSplitsPerTile);
    vec::shift_right(spare_, spare_, 8 + kRecordShift, kSplitsPerTile);
    vec::min(spare_, spare_, samples - 1, kSplitsPerTile);
    vec::mul(spare_, spare_, kRecordWords * 4, kSplitsPerTile);
    vec::gather(splitter_keys_, sorted, spare_, 0, kSplitsPerTile);
    vec::gather(splitter_edges_, sorted, spare_, 4, kSplitsPerTile);
    if (wide_) wide_keys_.keep_splitters(raw, splitter_edges_);
    tiles_.FreeTensor(raw);
    vec::mul(splitter_edges_, splitter_edges_, sample_stride, kSplitsPerTile);
  }

  // Records with a splitter's own key go to the bucket before the splitter if their tile comes
  // before the splitter's edge. That spreads a hub over many buckets.
  __aicore__ inline void split_fetched(const Gm<int32_t>& records, const Gm<int32_t>& splits,
                                       int32_t first, int32_t count) {
    Ub<int32_t> raw = tiles_.DeQue<int32_t>();
    make_keys(raw, count);
    tiles_.FreeTensor(raw);
    if (wide_) wide_keys_.make_others_odd(splitter_keys_, buckets_, count);
    const Ub<int32_t> sorted = sort(first, count);
    order<HardEvent::V_MTE3>();
    store(records, sorted, count * kRecordWords);

    const Ub<int32_t>& thresholds = word_;
    vec::add(thresholds, splitter_edges_, -(first + count / 2), kSplitsPerTile);
    vec::clamp(thresholds, thresholds, 0, 1, kSplitsPerTile);
    vec::sub(thresholds, splitter_keys_, thresholds, kSplitsPerTile);
    Ub<int32_t> starts = splits_.AllocTensor<int32_t>();
    bytes_before(starts, {sorted, 0, kRecordWords * 4, count, true}, thresholds, spare_,
                 kSplitsPerTile);
    vec::shift_right(starts, starts, kRecordShift, kSplitsPerTile);
    splits_.EnQue(starts);
    starts = splits_.DeQue<int32_t>();
    store(splits, starts, kSplitsPerTile);
    splits_.FreeTensor(starts);
  }

 private:
  static constexpr int32_t kRecordShift = 3;  // From a record's byte offset to its number.

  __aicore__ inline void make_keys(const Ub<int32_t>& raw, int32_t count) {
    if (wide_) {
      wide_keys_.hash(valid_, raw, count);
      return;
    }
    const Ub<int32_t>& keys = sorter_.keys();
    const int64_t largest = smaller<int64_t>(largest_id_, (1 << kKeyBits) - 1);
    vec::narrow_integers(keys, raw, ids_, count);
    vec::clamp(spare_, keys, 0, static_cast<int32_t>(largest), count);
    vec::equal(valid_, spare_, keys, count);
    vec::mul(spare_, spare_, -1, count);
    vec::add(keys, spare_, kFirstKey + static_cast<int32_t>(largest), count);
  }

  __aicore__ inline Ub<int32_t> sort(int32_t first, int32_t count) {
    const Ub<float> keys = as<float>(sorter_.keys());
    vec::select(keys, valid_, keys, kBadKeyAsFloat, count);
    vec::shift_right(sorter_.payloads(), sorter_.record_offsets(), kRecordShift, count);
    vec::add(sorter_.payloads(), sorter_.payloads(), first, count);
    return sorter_.sort(count);
  }

  Sorter sorter_;
  Integers ids_;
  int64_t largest_id_;
  bool wide_;
  int32_t buckets_;
  Ub<int32_t> word_, spare_, splitter_keys_, splitter_edges_;
  WideKeys wide_keys_;
  InQueue tiles_;
  OutQueue splits_;
  vec::Mask valid_;
};

static __aicore__ inline void run(const SortLaunch& args) {
  TPipe pipe;
  const int64_t edges = args.edges;
  const int32_t tile_edges = args.tile_edges;
  const int32_t found = read_findings(pipe, args.grouping);
  const int64_t core = AscendC::GetBlockIdx();
  const int64_t buckets = AscendC::GetBlockNum();
  if (!(found & kDisordered) || core * tile_edges >= edges) return;

  const Integers ids(args.index, args.id_bytes);
  Partition partition(pipe, ids, args.largest_id, found & kWideIds,
                      round_up(larger(tile_edges, args.sample_count), kRepeatWords));
  partition.fetch(Integers(args.samples, args.id_bytes), 0, args.sample_count);
  partition.fetch(ids, core * tile_edges, fitting(edges - core * tile_edges, tile_edges));
  partition.choose_splitters(args.sample_count, args.sample_stride);
  for (int64_t tile = core; tile * tile_edges < edges; tile += buckets) {
    const int64_t first = tile * tile_edges;
    const int64_t next = first + buckets * tile_edges;
    if (next < edges) partition.fetch(ids, next, fitting(edges - next, tile_edges));
    partition.split_fetched(global<int32_t>(args.tile_records)[first * kRecordWords],
                            global<int32_t>(args.splits)[tile * kSplitsPerTile],
                            static_cast<int32_t>(first), fitting(edges - first, tile_edges));
  }
}

}  // namespace ascend_ragged::grouping

extern "C" __global__ __aicore__ void ragged_partition(RAGGED_PARAMETERS(RAGGED_SORT)) {
  RAGGED_RUN(grouping::SortLaunch, RAGGED_SORT);
}
