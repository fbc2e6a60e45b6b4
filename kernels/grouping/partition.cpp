// First half of the sample sort that groups a disordered index: sorts each tile of (key, edge)
// records and notes where each bucket begins in it.
#include "../common/search.h"
#include "../common/sort.h"
#include "findings.h"

namespace ascend_ragged::device {

using grouping::kSplitsPerTile;

class Partition {
 public:
  __aicore__ inline Partition(TPipe& pipe, int32_t id_words, int64_t largest_id, int32_t capacity)
      : sorter_(pipe, capacity), id_words_(id_words), largest_id_(largest_id) {
    pipe.InitBuffer(tiles_, 2, capacity * id_words * sizeof(int32_t));
    pipe.InitBuffer(splits_, 2, kSplitsPerTile * sizeof(int32_t));
    iota_ = vec::new_iota(pipe, capacity);
    word_ = vec::zeros<int32_t>(pipe, capacity);
    spare_ = vec::zeros<int32_t>(pipe, capacity);
    valid_ = vec::new_mask(pipe, capacity);
    condition_ = vec::new_mask(pipe, capacity);
    splitter_keys_ = scratch<int32_t>(pipe, kSplitsPerTile);
    splitter_edges_ = scratch<int32_t>(pipe, kSplitsPerTile);
  }

  __aicore__ inline void fetch(const Integers& ids, int64_t first, int32_t count) {
    Ub<int32_t> raw = tiles_.AllocTensor<int32_t>();
    ids.load_to(raw, first, count);
    tiles_.EnQue(raw);
  }

  // Every core sorts the same samples, and so picks the same splitters.
  __aicore__ inline void choose_splitters(int32_t samples, int32_t sample_stride, int32_t buckets) {
    const Ub<int32_t> sorted = sort_fetched(0, samples);
    vec::mul(spare_, iota_, samples * 256 / buckets, kSplitsPerTile);
    vec::shift_right(spare_, spare_, 8, kSplitsPerTile);
    vec::min(spare_, spare_, samples - 1, kSplitsPerTile);
    vec::mul(spare_, spare_, kRecordWords * 4, kSplitsPerTile);
    vec::gather(splitter_keys_, sorted, spare_, 0, kSplitsPerTile);
    vec::gather(splitter_edges_, sorted, spare_, 4, kSplitsPerTile);
    vec::mul(splitter_edges_, splitter_edges_, sample_stride, kSplitsPerTile);
  }

  // With `share_keys`, a splitter's own key goes to the bucket before it from the tiles before its
  // edge. That spreads a hub over many buckets.
  __aicore__ inline void split_fetched(const Gm<int32_t>& records, const Gm<int32_t>& splits,
                                       int32_t first, int32_t count, bool share_keys) {
    const Ub<int32_t> sorted = sort_fetched(first, count);
    order<HardEvent::V_MTE3>();
    store(records, sorted, count * kRecordWords);

    const Ub<int32_t>& thresholds = word_;
    vec::add(thresholds, splitter_edges_, -(first + count / 2), kSplitsPerTile);
    vec::clamp(thresholds, thresholds, 0, share_keys ? 1 : 0, kSplitsPerTile);
    vec::sub(thresholds, splitter_keys_, thresholds, kSplitsPerTile);
    Ub<int32_t> starts = splits_.AllocTensor<int32_t>();
    bytes_before(starts, {sorted, 0, kRecordWords * 4, count, true}, thresholds, spare_,
                 kSplitsPerTile);
    vec::shift_right(starts, starts, 3, kSplitsPerTile);
    splits_.EnQue(starts);
    starts = splits_.DeQue<int32_t>();
    store(splits, starts, kSplitsPerTile);
    splits_.FreeTensor(starts);
  }

 private:
  __aicore__ inline Ub<int32_t> sort_fetched(int32_t first, int32_t count) {
    Ub<int32_t> raw = tiles_.DeQue<int32_t>();
    const Ub<int32_t>& keys = sorter_.keys();

    if (id_words_ == 2) {
      read_long_ids(raw, count);
    } else {
      vec::copy(keys, raw, count);
      mark_within(valid_, keys, 0, static_cast<int32_t>(smaller<int64_t>(largest_id_, 0x7FFFFFFF)),
                  count);
    }
    tiles_.FreeTensor(raw);
    vec::shift_left(as<uint32_t>(keys), as<uint32_t>(keys), 32 - grouping::kKeyBits, count);
    vec::shift_right(as<uint32_t>(keys), as<uint32_t>(keys), 32 - grouping::kKeyBits, count);
    vec::add(keys, keys, grouping::kFirstKey, count);
    vec::select(as<float>(keys), valid_, as<float>(keys), grouping::kBadKeyAsFloat, count);
    vec::add(sorter_.payloads(), iota_, first, count);
    return sorter_.sort(count);
  }

  __aicore__ inline void read_long_ids(const Ub<int32_t>& raw, int32_t count) {
    constexpr int32_t kMixer = 0x3779B1;
    const Ub<int32_t>& keys = sorter_.keys();
    const int32_t words = vec::mask_words(count);
    const int32_t largest_high = static_cast<int32_t>(largest_id_ >> 32);
    const int32_t largest_low = static_cast<int32_t>((largest_id_ & 0xFFFFFFFF) - 0x80000000LL);
    vec::take_word(keys, raw, vec::Word::kLow, count);
    vec::add(word_, keys, vec::kInt32Min, count);  // A low word is unsigned.
    vec::pad(word_, 0, count);
    mark_within(valid_, word_, vec::kInt32Min, largest_low, count);
    vec::take_word(word_, raw, vec::Word::kHigh, count);
    vec::pad(word_, 0, count);
    vec::equal(condition_, word_, largest_high, count);
    vec::bit_and(valid_, valid_, condition_, words);
    if (largest_high > 0) {
      mark_within(condition_, word_, 0, largest_high - 1, count);
      vec::bit_or(valid_, valid_, condition_, words);
      // Ids that differ in their high word alone should still spread over the buckets.
      vec::mul(word_, word_, kMixer, count);
      vec::add(keys, keys, word_, count);
    }
  }

  __aicore__ inline void mark_within(const vec::Mask& to, const Ub<int32_t>& values, int32_t low,
                                     int32_t high, int32_t count) {
    vec::clamp(spare_, values, low, high, count);
    vec::equal(to, spare_, values, count);
  }

  Sorter sorter_;
  int32_t id_words_;
  int64_t largest_id_;
  InQueue tiles_;
  OutQueue splits_;
  Ub<int32_t> iota_, word_, spare_, splitter_keys_, splitter_edges_;
  vec::Mask valid_, condition_;
};

}  // namespace ascend_ragged::device

// splits[tile][b] becomes the number of the tile's records that belong before bucket b.
extern "C" __global__ __aicore__ void ragged_partition(
    GM_ADDR index, GM_ADDR findings, GM_ADDR samples, GM_ADDR tile_records, GM_ADDR splits,
    int64_t edges, int64_t largest_id, int32_t id_bytes, int32_t survey_cores, int32_t tile_edges,
    int32_t sample_count, int32_t sample_stride) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const int32_t found = read_findings(pipe, findings, survey_cores);
  const int64_t core = AscendC::GetBlockIdx();
  const int64_t buckets = AscendC::GetBlockNum();
  if (!(found & grouping::kDisordered) || core * tile_edges >= edges) return;

  const Integers ids(index, id_bytes);
  Partition partition(pipe, ids.words_each(), largest_id,
                      round_up(larger(tile_edges, sample_count), kRepeatWords));
  partition.fetch(Integers(samples, id_bytes), 0, sample_count);
  partition.fetch(ids, core * tile_edges, fitting(edges - core * tile_edges, tile_edges));
  partition.choose_splitters(sample_count, sample_stride, static_cast<int32_t>(buckets));
  for (int64_t tile = core; tile * tile_edges < edges; tile += buckets) {
    const int64_t first = tile * tile_edges;
    const int64_t next = first + buckets * tile_edges;
    if (next < edges) partition.fetch(ids, next, fitting(edges - next, tile_edges));
    // Wide ids may share a key, and only one core can tell them apart.
    partition.split_fetched(global<int32_t>(tile_records)[first * kRecordWords],
                            global<int32_t>(splits)[tile * kSplitsPerTile],
                            static_cast<int32_t>(first), fitting(edges - first, tile_edges),
                            !(found & grouping::kWideIds));
  }
}
