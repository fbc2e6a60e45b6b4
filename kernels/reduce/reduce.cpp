// The five reductions: a walk over the rows in the order of their groups.
#include "../common/poison.h"
#include "../common/scattered_rows.h"
#include "../grouping/findings.h"
#include "../grouping/totals.h"
#include "launch.h"

namespace ascend_ragged::reduce {

using grouping::kNoGroup;

class StripPass {
 public:
  __aicore__ inline StripPass(TPipe& pipe, const ReduceLaunch& args, const grouping::Result& result,
                              bool permuted)
      : args_(args),
        shape_(args),
        permuted_(permuted),
        ids_(args.ids, args.id_bytes),
        records_(global<int32_t>(args.grouping)[grouping::Layout{args.rows}.records()]),
        id_words_(round_up(args.tile_rows + 1, kBlockWords)),
        totals_(pipe, result, args.window_rows, permuted),
        groups_(vec::zeros<int32_t>(pipe, id_words_)),
        key_offsets_(vec::new_iota(pipe, id_words_)) {
    pipe.InitBuffer(in_, 2, shape_.tile_bytes() + 8 * id_words_);
    vec::mul(key_offsets_, key_offsets_, 8, id_words_);
    if (permuted) edges_ = scratch<int32_t>(pipe, id_words_);
    if (shape_.size == 2) widened_ = scratch<float>(pipe, shape_.tile_floats);
  }

  __aicore__ inline grouping::Ends run_strip(const grouping::Span& span, int64_t chunk,
                                             int64_t head_slot) {
    const int64_t begin = span.begin, end = begin + span.rows;
    columns_ = shape_.columns(chunk);
    totals_.start(columns_,
                  {group_at(begin - 1), group_at(begin), group_at(end - 1), group_at(end)});
    // A tile is folded a turn after its fetch.
    for (int64_t first = begin, waiting = 0; first < end || waiting > 0; first += waiting) {
      const int32_t next = fitting(end - first, args_.tile_rows);
      if (next > 0) fetch(first, next);
      if (waiting > 0) fold(waiting);
      waiting = next;
    }
    return totals_.finish(head_slot);
  }

 private:
  __aicore__ inline int32_t group_at(int64_t position) const {
    if (position < 0 || position == args_.rows) return kNoGroup;
    return permuted_ ? records_.GetValue(2 * position) - grouping::kFirstKey
                     : static_cast<int32_t>(ids_.at(position));
  }

  __aicore__ inline void fetch(int64_t first, int32_t rows) {
    const int32_t bytes = columns_.count * shape_.size, pitch = columns_.pitch * shape_.size;
    const int64_t stride = shape_.row_bytes();
    const bool gathers = permuted_ && args_.src != nullptr;
    if (gathers)
      load_for_scalar(edges_,
                      global<int32_t>(args_.grouping)[grouping::Layout{args_.rows}.list() + first],
                      rows);
    Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    if (permuted_) {
      load(ids_in(raw), records_[2 * first], 2 * rows);
    } else {
      ids_.load_to(ids_in(raw), first, rows);
    }
    const Gm<uint8_t> src = global<uint8_t>(args_.src)[columns_.first * shape_.size];
    if (gathers) {
      WordReader edges(edges_);
      RowLoader loader(raw, src, bytes, pitch);
      for (int32_t i = 0; i < rows; ++i) loader.copy(i, edges.at(i) * stride);
      loader.flush();
    } else if (args_.src != nullptr) {
      load_padded_rows(raw, src[first * stride], rows, bytes, stride);
    }
    in_.EnQue(raw);
  }

  __aicore__ inline void fold(int32_t rows) {
    Ub<uint8_t> raw = in_.DeQue<uint8_t>();
    order<HardEvent::S_V>();
    if (permuted_) {
      vec::gather(groups_, ids_in(raw), key_offsets_, 0, rows);
      vec::add(groups_, groups_, -grouping::kFirstKey, rows);
    } else {
      vec::narrow_integers(groups_, ids_in(raw), ids_, rows);
    }
    order<HardEvent::V_S>();
    const Ub<float> values = widen(raw, args_.type, widened_, rows * columns_.pitch);
    if (args_.src == nullptr) vec::fill(values, 1, rows * columns_.pitch);
    totals_.add(groups_, 0, values, rows);
    vec::barrier();
    in_.FreeTensor(raw);
  }

  __aicore__ inline Ub<int32_t> ids_in(const Ub<uint8_t>& raw) const {
    return as<int32_t>(raw[shape_.tile_bytes()]);
  }

  const ReduceLaunch& args_;
  Shape shape_;
  bool permuted_;
  Integers ids_;
  Gm<int32_t> records_;
  int32_t id_words_;
  grouping::StripTotals totals_;
  grouping::Columns columns_ = {};
  InQueue in_;
  Ub<int32_t> groups_, key_offsets_, edges_;
  Ub<float> widened_;
};

static __aicore__ inline void run(const ReduceLaunch& args) {
  TPipe pipe;
  const Shape shape(args);
  const grouping::Strips strips = {args.seams, args.rows, args.strip_rows, shape.chunks()};
  const float of_empty_groups =
      args.fold == grouping::Fold::kLogSumExp ? grouping::identity_of(args.fold) : 0;
  const grouping::Result result = {args.out,       args.partials,        args.columns,
                                   strips.count(), shape.widest_pitch(), args.type,
                                   args.fold,      of_empty_groups};
  if (args.phase == grouping::Phase::kSeams) {
    grouping::SeamTotals<Shape> totals(pipe, result, shape);
    return walk_seams(pipe, strips, totals);
  }
  const bool disordered = grouping::read_findings(pipe, args.grouping) & grouping::kDisordered;
  if (disordered && (args.of_ptr || grouping::has_bad_id(args.grouping, args.rows))) {
    poison(pipe, args.out, args.groups * shape.row_bytes());
    grouping::NoStrips nothing;
    walk_strips(pipe, strips, nothing);
  } else {
    StripPass pass(pipe, args, result, disordered);
    walk_strips(pipe, strips, pass);
  }
}

}  // namespace ascend_ragged::reduce

extern "C" __global__ __aicore__ void ragged_reduce(RAGGED_PARAMETERS(RAGGED_REDUCE)) {
  RAGGED_RUN(reduce::ReduceLaunch, RAGGED_REDUCE);
}
