// Turns a grouping into plain tensors: the rows' order, and the groups' boundaries. Also turns
// boundaries into each row's group. A bad id or boundary makes every result -1.
#include "../common/poison.h"
#include "../common/ranks.h"
#include "../common/scattered_rows.h"
#include "../common/word_reader.h"
#include "findings.h"

namespace ascend_ragged::grouping {

class Lister {
 public:
  __aicore__ inline Lister(TPipe& pipe, const ListLaunch& args, bool permuted)
      : args_(args),
        permuted_(permuted),
        values_(args.values, args.value_bytes),
        records_(global<int32_t>(args.grouping)[Layout{args.count}.records()]),
        iota_(vec::new_iota(pipe, 2 * kTile)),
        raw_(scratch<int32_t>(pipe, kBlockWords * kTile)),
        ids_(vec::zeros<int32_t>(pipe, kTile)),
        results_(vec::zeros<int32_t>(pipe, kTile)),
        merged_(vec::zeros<int32_t>(pipe, 4 * kTile + kRepeatWords)),
        spare_(vec::zeros<int32_t>(pipe, 2 * kTile)),
        ranks_(pipe, kTile, iota_, spare_) {
    pipe.InitBuffer(out_, 2, 8 * kTile);
  }

  __aicore__ inline void write_order() {
    const Share share = own_share(args_.count);
    for (int64_t first = share.begin; first < share.end; first += kTile) {
      const int32_t count = fitting(share.end - first, kTile);
      load_ids(first, count);
      if (permuted_) {
        vec::gather(results_, raw_, spare_, 4, count);
      } else {
        vec::add(results_, iota_, static_cast<int32_t>(first), count);
      }
      write(args_.order, first, results_, count);
      if (args_.sorted_ids != nullptr) write(args_.sorted_ids, first, ids_, count);
      if (args_.others == nullptr) continue;
      load_others(first, count);
      write(args_.sorted_others, first, ids_, count);
    }
  }

  // Cores share the merge of ids and queries evenly, however large or many the groups are.
  __aicore__ inline void write_ranks() {
    const Share share = own_share(args_.count + args_.queries);
    const int64_t end = ids_before(share.end), last_query = share.end - end;
    int64_t first = ids_before(share.begin);
    for (int64_t query = share.begin - first; query < last_query;) {
      const int32_t count = fitting(end - first, kTile);
      int64_t stop = last_query;
      if (first + count < end) stop = smaller(stop, id_at(first + count - 1) + 1);
      if (count > 0 && query < stop) load_ids(first, count);
      for (int32_t queries; query < stop; query += queries) {
        queries = fitting(stop - query, kTile);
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
  static constexpr int32_t kTile = 1024;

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
    int64_t low = larger<int64_t>(steps - args_.queries, 0), high = smaller(steps, args_.count);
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

  // Records stay in `raw_`, with their offsets in `spare_`.
  __aicore__ inline void load_ids(int64_t first, int32_t count) {
    order<HardEvent::V_MTE2>();
    if (permuted_) {
      load(raw_, records_[2 * first], 2 * count);
    } else {
      values_.load_to(raw_, first, count);
    }
    order<HardEvent::MTE2_V>();
    if (permuted_) {
      vec::mul(spare_, iota_, 4 * kRecordWords, count);
      vec::gather(ids_, raw_, spare_, 0, count);
      vec::mul(ids_, ids_, -1, count);
    } else {
      vec::narrow_integers(ids_, raw_, values_, count);
    }
    vec::add(ids_, ids_, permuted_ ? key_of_zero() : bias(), count);
  }

  // Into `ids_`, for the rows that `results_` names.
  __aicore__ inline void load_others(int64_t first, int32_t count) {
    const Integers others(args_.others, args_.value_bytes);
    const int32_t width = others.words_each();
    order<HardEvent::V_S>();
    order<HardEvent::V_MTE2>();
    if (permuted_) {
      WordReader rows(results_);
      RowLoader loader(as<uint8_t>(raw_), global<uint8_t>(args_.others), 4 * width, kBlockBytes);
      for (int32_t i = 0; i < count; ++i) loader.copy(i, int64_t{rows.at(i)} * 4 * width);
      loader.flush();
      offsets_in_blocks(spare_, iota_, spare_, others, count);
    } else {
      others.load_to(raw_, first, count);
    }
    order<HardEvent::S_V>();
    order<HardEvent::MTE2_V>();
    if (permuted_) vec::gather(merged_, raw_, spare_, 0, width * count);
    vec::narrow_integers(ids_, permuted_ ? merged_ : raw_, others, count);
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
  const bool disordered = read_findings(pipe, args.grouping) & kDisordered;
  if (disordered && (args.of_ptr || has_bad_id(args.grouping, args.count))) {
    const int64_t bytes = args.count * args.result_bytes;
    poison(pipe, args.ranks, args.queries * args.result_bytes);
    poison(pipe, args.order, bytes);
    poison(pipe, args.sorted_ids, bytes);
    poison(pipe, args.sorted_others, bytes);
    return;
  }
  Lister lister(pipe, args, disordered);
  if (args.order != nullptr) lister.write_order();
  lister.write_ranks();
}

}  // namespace ascend_ragged::grouping

extern "C" __global__ __aicore__ void ragged_list_groups(RAGGED_PARAMETERS(RAGGED_LIST_GROUPS)) {
  RAGGED_RUN(grouping::ListLaunch, RAGGED_LIST_GROUPS);
}
