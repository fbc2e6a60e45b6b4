// Turns a grouping into plain tensors: the rows' order, and the groups' boundaries. Also turns
// boundaries into each row's group. A bad id or boundary makes every result -1.
#include "../common/poison.h"
#include "../common/ranks.h"
#include "findings.h"
#include "slots.h"

namespace ascend_ragged::grouping {

class Lister {
 public:
  __aicore__ inline Lister(TPipe& pipe, const ListLaunch& args, bool permuted)
      : args_(args),
        permuted_(permuted),
        values_(args.ids, args.id_bytes),
        records_(global<int32_t>(args.sorting)[Layout{args.slots}.records()]),
        iota_(vec::new_iota(pipe, 2 * kListTile)),
        raw_(scratch<int32_t>(pipe, 2 * kListTile)),
        ids_(vec::zeros<int32_t>(pipe, kListTile)),
        results_(vec::zeros<int32_t>(pipe, kListTile)),
        merged_(vec::zeros<int32_t>(pipe, 4 * kListTile + kRepeatWords)),
        spare_(vec::zeros<int32_t>(pipe, 2 * kListTile)),
        ranks_(pipe, kListTile, iota_, spare_) {
    pipe.InitBuffer(out_, 2, 8 * kListTile);
  }

  __aicore__ inline void write_order(TPipe& pipe) {
    const Share share = own_share(args_.slots);
    Slots<ListLaunch> slots(pipe, args_, permuted_);
    slots.start({share.begin, static_cast<int32_t>(share.end - share.begin)});
    for (int64_t first = share.begin; first < share.end; first += kListTile) {
      const Tile batch = slots.next_batch();
      if (!permuted_) vec::add(batch.numbers, iota_, static_cast<int32_t>(first), batch.edges);
      write(args_.order, first, batch.numbers, batch.edges);
      if (args_.far_ids == nullptr) continue;
      write(args_.sorted_ids, first, batch.nodes, batch.edges);
      vec::narrow_integers(ids_, slots.far(), {args_.far_ids, args_.far_id_bytes}, batch.edges);
      write(args_.sorted_far_ids, first, ids_, batch.edges);
    }
  }

  // Cores share the merge of ids and queries evenly, however large or many the groups are.
  __aicore__ inline void write_ranks() {
    const Share share = own_share(args_.slots + args_.queries);
    const int64_t end = ids_before(share.end), last_query = share.end - end;
    int64_t first = ids_before(share.begin);
    for (int64_t query = share.begin - first; query < last_query;) {
      const int32_t count = fitting(end - first, kListTile);
      int64_t stop = last_query;
      if (first + count < end) stop = smaller(stop, id_at(first + count - 1) + 1);
      if (count > 0 && query < stop) load_ids(first, count);
      for (int32_t queries; query < stop; query += queries) {
        queries = fitting(stop - query, kListTile);
        if (count > 0) {
          const auto lowest = static_cast<int32_t>(query - 1);
          vec::min(results_, ids_, lowest + queries, count);
          ranks_.find(results_, results_, count, lowest, queries, merged_, spare_);
          vec::add(results_, results_, static_cast<int32_t>(first), queries);
        } else {
          vec::fill(results_, static_cast<int32_t>(first), queries);
        }
        write(args_.ranks, query, results_, queries);
      }
      first += count;
    }
  }

 private:
  // A row is in a later group than a boundary's if that boundary less one lies below it.
  __aicore__ inline int32_t bias() const { return args_.of_ptr ? -1 : 0; }
  __aicore__ inline int32_t key_of_zero() const {
    return kFirstKey + static_cast<int32_t>(args_.queries - 2);
  }

  __aicore__ inline int64_t id_at(int64_t i) const {
    return permuted_ ? key_of_zero() - records_.GetValue(2 * i) : values_.at(i) + bias();
  }

  // Among the first `steps` items of the merge, in which an id follows the queries up to it.
  __aicore__ inline int64_t ids_before(int64_t steps) const {
    int64_t low = larger<int64_t>(steps - args_.queries, 0), high = smaller(steps, args_.slots);
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (middle + id_at(middle) + 1 < steps) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  __aicore__ inline void load_ids(int64_t first, int32_t count) {
    order<HardEvent::V_MTE2>();
    if (permuted_) {
      load(raw_, records_[2 * first], 2 * count);
    } else {
      values_.load_to(raw_, first, count);
    }
    order<HardEvent::MTE2_V>();
    if (permuted_) {
      vec::take_word(ids_, raw_, vec::Word::kLow, count);
      vec::mul(ids_, ids_, -1, count);
    } else {
      vec::narrow_integers(ids_, raw_, values_, count);
    }
    vec::add(ids_, ids_, permuted_ ? key_of_zero() : bias(), count);
  }

  __aicore__ inline void write(GM_ADDR to, int64_t first, const Ub<int32_t>& values,
                               int32_t count) {
    const int32_t width = args_.result_bytes / 4;
    Ub<int32_t> raw = out_.AllocTensor<int32_t>();
    if (width == 2) {
      vec::cast(as<int64_t>(raw), values, AscendC::RoundMode::CAST_NONE, count);
    } else {
      vec::copy(raw, values, count);
    }
    out_.EnQue(raw);
    raw = out_.DeQue<int32_t>();
    store(global<int32_t>(to)[first * width], raw, count * width);
    out_.FreeTensor(raw);
  }

  const ListLaunch& args_;
  bool permuted_;
  Integers values_;
  Gm<int32_t> records_;
  Ub<int32_t> iota_, raw_, ids_, results_, merged_, spare_;
  Ranks ranks_;
  OutQueue out_;
};

static __aicore__ inline void run(const ListLaunch& args) {
  TPipe pipe;
  const bool disordered = read_findings(pipe, args.sorting) & kDisordered;
  if (disordered && (args.of_ptr || has_bad_id(args.sorting, args.slots))) {
    const int64_t bytes = args.slots * args.result_bytes;
    poison(pipe, args.ranks, args.queries * args.result_bytes);
    poison(pipe, args.order, bytes);
    poison(pipe, args.sorted_ids, bytes);
    poison(pipe, args.sorted_far_ids, bytes);
    return;
  }
  Lister lister(pipe, args, disordered);
  if (args.order != nullptr) lister.write_order(pipe);
  lister.write_ranks();
}

}  // namespace ascend_ragged::grouping

extern "C" __global__ __aicore__ void ragged_list_groups(RAGGED_PARAMETERS(RAGGED_LIST_GROUPS)) {
  RAGGED_RUN(grouping::ListLaunch, RAGGED_LIST_GROUPS);
}
