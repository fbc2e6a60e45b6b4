// sample and filter_logits. tiling.h lists the phases.
#include "mass_walk.h"
#include "row_plan.h"
#include "slices.h"

namespace ascend_ragged::device {

using sampling::Phase;

class LogitsKernel {
 public:
  __aicore__ inline LogitsKernel(TPipe& pipe, const Arguments& args)
      : args_(args),
        measures_(pipe, args.slice_length),
        records_(pipe, args.slices),
        row_(args, measures_, records_),
        selection_(pipe, args, measures_, records_, row_.memory),
        slices_(pipe, args),
        iota_(vec::new_iota(pipe, args.slice_length)),
        scalars_(vec::zeros<float>(pipe, kBlockWords)) {
    pipe.InitBuffer(out_, 2, args.slice_length * sizeof(float));
    order<HardEvent::V_S>();
  }

  __aicore__ inline bool is_per_row(int32_t phase) const {
    return phase == sampling::kSelect || (phase == sampling::kFinish && args_.draws);
  }

  // `item` is a row or a slice, and `next` the one that this core takes afterwards, or -1.
  __aicore__ inline void run(int32_t phase, int64_t item, int64_t next) {
    enter_row(phase, is_per_row(phase) ? item : item / args_.slices);
    if (phase == sampling::kSelect) return select();
    if (is_per_row(phase)) return draw();
    slices_.advance(item, next);
    slice_ = static_cast<int32_t>(item % args_.slices);
    if (phase == sampling::kExtent) find_extent();
    if (phase == sampling::kHistogram && row_.selects()) {
      make_histogram(row_.memory.histograms, slices_.x(), slices_.count(), row_.pivots);
    }
    if (phase == sampling::kCollect && row_.has_candidates()) collect();
    if (phase == sampling::kTally && row_.has_answer && (args_.draws || row_.selects())) tally();
    if (phase == sampling::kFinish) filter();
  }

 private:
  enum Tally { kMassAbove, kTies };

  // Reads those of the row's records that the phase needs and this core does not have yet.
  __aicore__ inline void enter_row(int32_t phase, int64_t row) {
    if (row != row_number_) {
      row_number_ = row;
      known_phase_ = sampling::kExtent;
      row_.memory.locate(args_, row);
      counted_slices_ = counted_ties_ = 0;
    }
    if (known_phase_ < sampling::kHistogram && phase >= sampling::kHistogram) row_.read_extent(row);
    if (known_phase_ < sampling::kCollect &&
        (phase == sampling::kCollect || phase == sampling::kSelect) && row_.selects()) {
      row_.read_histogram();
    }
    if (known_phase_ < sampling::kSelect && phase > sampling::kSelect) read_cut();
    if (known_phase_ < sampling::kFinish && phase == sampling::kFinish)
      records_.open(row_.memory.tallies);
    known_phase_ = phase;
  }

  __aicore__ inline void read_cut() {
    cut_ = {minus_infinity(), 0};
    if (!row_.selects()) return;
    load_for_scalar(scalars_, row_.memory.cut, 2);
    cut_ = {scalars_.GetValue(0), static_cast<int32_t>(scalars_.GetValue(1))};
  }

  __aicore__ inline Ub<float> new_record(int32_t words) {
    const Ub<float> record = out_.AllocTensor<float>();
    vec::fill(record, 0, words);
    return record;
  }

  template <typename T>
  __aicore__ inline void publish(const Gm<T>& to, const Ub<T>& from, int32_t count) {
    out_.EnQue(from);
    Ub<T> ready = out_.DeQue<T>();
    store(to, ready, count);
    out_.FreeTensor(ready);
  }

  __aicore__ inline void find_extent() {
    const Ub<float> record = new_record(kBlockWords);
    measures_.find_extent(record, slices_.x(), slices_.count());
    publish(row_.memory.extents[slice_ * kBlockWords], record, kBlockWords);
  }

  __aicore__ inline void make_histogram(const Gm<float>& records, const Ub<float>& x, int32_t count,
                                        const Pivots& pivots) {
    const Ub<float> record = new_record(2 * kPivots);
    if (count > 0 && row_.uses_top_p()) {
      measures_.weigh(x, count);
      measures_.sum_above(record, x, count, pivots.at, kPivots);
    }
    if (count > 0 && row_.settings.top_k > 0) {
      measures_.weigh_equally(count);
      measures_.sum_above(record[kPivots], x, count, pivots.at, kPivots);
    }
    publish(records[slice_ * 2 * kPivots], record, 2 * kPivots);
  }

  __aicore__ inline void collect() {
    Ub<float> list = out_.AllocTensor<float>();
    const int32_t count =
        round_up(measures_.collect(list, slices_.x(), slices_.count(), row_.bracket), kBlockWords);
    make_histogram(row_.memory.finer_histograms, list, round_up(count, kRepeatWords),
                   row_.finer_pivots);
    if (count > 0) {
      publish(row_.memory.candidates[slice_ * args_.slice_length], list, count);
    } else {
      out_.FreeTensor(list);
    }
    const Ub<float> record = out_.AllocTensor<float>();
    vec::fill(record, static_cast<float>(count), kBlockWords);
    publish(row_.memory.counts[slice_ * kBlockWords], record, kBlockWords);
  }

  __aicore__ inline void select() {
    cut_ = {minus_infinity(), 0};
    if (!row_.selects()) return;
    cut_ = row_.find_cut(selection_);
    scalars_.SetValue(0, cut_.value);
    scalars_.SetValue(1, static_cast<float>(cut_.ties));
    store_from_scalar(row_.memory.cut, scalars_, 2);
  }

  // Leaves the weights, with 0 for what min-p drops, and in `other_mask` what it keeps.
  __aicore__ inline void weigh_slice() {
    const int32_t count = slices_.count();
    measures_.weigh(slices_.x(), count);
    vec::compare(measures_.other_mask, measures_.weights, AscendC::CMPMODE::GE, row_.settings.min_p,
                 count);
    vec::select(measures_.weights, measures_.other_mask, measures_.weights, 0, count);
  }

  // Lists in `spare` the positions of the slice's ties with the cut, and returns their number.
  __aicore__ inline int32_t list_ties() {
    if (cut_.ties == 0) return 0;
    vec::compare(measures_.mask, slices_.x(), AscendC::CMPMODE::EQ, cut_.value, slices_.count());
    return vec::compress(as<int32_t>(measures_.spare), iota_, measures_.mask, slices_.count());
  }

  __aicore__ inline void tally() {
    const Ub<float> record = out_.AllocTensor<float>();
    vec::fill(record, static_cast<float>(list_ties()), kBlockWords);
    if (args_.draws) {
      weigh_slice();
      measures_.sum_above(record, slices_.x(), slices_.count(), &cut_.value, 1);
    }
    publish(row_.memory.tallies[slice_ * kBlockWords], record, kBlockWords);
  }

  // How many of a slice's ties are kept. Cheap for slices in rising order.
  __aicore__ inline int32_t tie_quota(int32_t slice) {
    if (cut_.ties == 0) return 0;
    if (slice < counted_slices_) counted_slices_ = counted_ties_ = 0;
    for (; counted_slices_ < slice; ++counted_slices_) {
      counted_ties_ += static_cast<int32_t>(records_.word(counted_slices_, kTies));
    }
    return smaller(larger(cut_.ties - counted_ties_, 0),
                   static_cast<int32_t>(records_.word(slice, kTies)));
  }

  // Leaves in `mask` the tokens of the slice that the cut keeps.
  __aicore__ inline void mark_kept(int32_t quota) {
    const int32_t count = slices_.count();
    int32_t through = 0;
    if (quota > 0) {
      list_ties();
      order<HardEvent::V_S>();
      through = as<int32_t>(measures_.spare).GetValue(quota - 1) + 1;
      order<HardEvent::S_V>();
    }
    // Up to the last tie kept, logits are raised clear of the cut if they reach it.
    vec::copy(measures_.spare, slices_.x(), count);
    if (through > 0) {
      vec::compare(measures_.mask, slices_.x(), AscendC::CMPMODE::LT, cut_.value, count);
      vec::select(measures_.spare, measures_.mask, slices_.x(), -minus_infinity(), through);
    }
    vec::compare(measures_.mask, measures_.spare, AscendC::CMPMODE::GT, cut_.value, count);
  }

  __aicore__ inline void filter() {
    const int32_t length = args_.length_of(slice_);
    const Ub<uint8_t> raw = out_.AllocTensor<uint8_t>();
    const Ub<float> result = result_place(raw, args_.type, measures_.spare);
    if (row_.has_answer) {
      mark_kept(tie_quota(slice_));
      if (row_.settings.min_p > 0) {
        weigh_slice();
        vec::bit_and(measures_.mask, measures_.mask, measures_.other_mask, vec::mask_words(length));
      }
      vec::select(result, measures_.mask, slices_.x(), minus_infinity(), length);
    } else {
      vec::fill(as<int32_t>(result), row_.poisoned ? vec::kNanBits : vec::kMinusInfinityBits,
                length);
    }
    narrow(raw, args_.type, result, length);
    publish(args_.slice_in(args_.out, row_number_, slice_), raw, length * bytes_of(args_.type));
  }

  __aicore__ inline MassWalk walk_slices(float target, float tie_weight) {
    MassWalk walk(target);
    for (int32_t slice = 0; slice < args_.slices; ++slice) {
      const float ties = static_cast<float>(tie_quota(slice));
      if (walk.visit(slice, records_.word(slice, kMassAbove) + ties * tie_weight)) break;
    }
    return walk;
  }

  __aicore__ inline MassWalk walk_values(float target, const Ub<float>& masses, int32_t count) {
    MassWalk walk(target);
    for (int32_t i = 0; i < count; ++i) {
      if (walk.visit(i, masses.GetValue(i))) break;
    }
    return walk;
  }

  // Descends from slices to repeats to tokens.
  __aicore__ inline int64_t choose_token(float u) {
    float tie_weight = cut_.ties > 0 ? measures_.weight_of(cut_.value) : 0;
    if (tie_weight < row_.settings.min_p) tie_weight = 0;
    const float target =
        u < 1 ? u * walk_slices(MassWalk::kNever, tie_weight).total : MassWalk::kNever;
    const MassWalk slice = walk_slices(target, tie_weight);

    slices_.advance(row_number_ * args_.slices + slice.chosen, -1);
    const int32_t repeats = slices_.count() / kRepeatWords;
    weigh_slice();
    mark_kept(tie_quota(slice.chosen));
    vec::select(measures_.weights, measures_.mask, measures_.weights, 0, slices_.count());
    measures_.sum_repeats(measures_.spare, measures_.weights, repeats);
    order<HardEvent::V_S>();
    const MassWalk repeat = walk_values(slice.rest, measures_.spare, repeats);
    const int32_t first = repeat.chosen * kRepeatWords;
    const MassWalk token = walk_values(repeat.rest, measures_.weights[first], kRepeatWords);
    order<HardEvent::S_V>();
    return static_cast<int64_t>(slice.chosen) * args_.slice_length + first + token.chosen;
  }

  __aicore__ inline void draw() {
    const float u = global<float>(args_.uniform).GetValue(row_number_);
    const int64_t token = row_.has_answer && u >= 0 && u <= 1 ? choose_token(u) : -1;
    as<int64_t>(scalars_).SetValue(0, token);
    store_from_scalar(global<float>(args_.out)[2 * row_number_], scalars_, 2);
  }

  const Arguments& args_;
  Measures measures_;
  Records records_;
  RowPlan row_;
  Selection selection_;
  Slices slices_;
  Ub<int32_t> iota_;
  Ub<float> scalars_;
  OutQueue out_;
  Cut cut_ = {0, 0};
  int64_t row_number_ = -1;
  int32_t known_phase_ = 0, slice_ = 0, counted_slices_ = 0, counted_ties_ = 0;
};

}  // namespace ascend_ragged::device

// Runs one phase, or all of them where each row is a single slice.
extern "C" __global__ __aicore__ void ragged_logits(
    GM_ADDR logits, GM_ADDR out, GM_ADDR workspace, GM_ADDR uniform, GM_ADDR row_temperature,
    GM_ADDR row_top_k, GM_ADDR row_top_p, GM_ADDR row_min_p, int64_t rows, int64_t vocabulary,
    int64_t row_words, int64_t top_k, int32_t given, int32_t top_k_bytes, int32_t slice_length,
    int32_t slices, float temperature, float top_p, float min_p, int32_t float_type, int32_t draws,
    int32_t first_phase, int32_t last_phase) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const Arguments args = {logits,
                          out,
                          workspace,
                          uniform,
                          {row_temperature, row_top_k, row_top_p, row_min_p},
                          rows,
                          vocabulary,
                          row_words,
                          top_k,
                          given,
                          top_k_bytes,
                          slice_length,
                          slices,
                          temperature,
                          top_p,
                          min_p,
                          static_cast<FloatType>(float_type),
                          draws != 0};
  LogitsKernel kernel(pipe, args);
  const int64_t items = kernel.is_per_row(first_phase) ? rows : rows * slices;
  const int64_t core = AscendC::GetBlockIdx(), cores = AscendC::GetBlockNum();
  const int64_t end = items * (core + 1) / cores;
  for (int64_t item = items * core / cores; item < end; ++item) {
    for (int32_t phase = first_phase; phase <= last_phase; ++phase) {
      if (phase > first_phase) order<HardEvent::MTE3_MTE2>();
      kernel.run(phase, item, item + 1 < end ? item + 1 : -1);
    }
  }
}
