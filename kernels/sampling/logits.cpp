// The operators on raw logits. launch.h lists the phases.
#include "logprobs.h"

namespace ascend_ragged::sampling {

class LogitsKernel {
 public:
  __aicore__ inline LogitsKernel(TPipe& pipe, const Arguments& args)
      : args_(args),
        measures_(pipe, args.slice_length),
        histogram_(pipe, measures_),
        records_(pipe, args.slices),
        row_(args, measures_, records_),
        selection_(pipe, args, measures_, histogram_, records_),
        slices_(pipe, args),
        best_first_(pipe, args, slices_, measures_, records_, selection_.buffer()),
        kept_(args, row_, slices_, measures_, records_),
        draw_(args, row_, slices_, measures_, records_, kept_),
        logprobs_(pipe, args, row_, slices_, measures_, records_, best_first_),
        found_(scratch<float>(pipe, 2 * kPivots)),
        scalars_(scratch<float>(pipe, kBlockWords)) {
    pipe.InitBuffer(out_, 2, args.slice_length * sizeof(float));
  }

  __aicore__ inline bool is_per_row(int32_t phase) const {
    return phase == kSelect || (phase == kFinish && args_.draws);
  }

  // `item` is a row or a slice, and `next` the one that this core takes afterwards, or -1.
  __aicore__ inline void run(int32_t phase, int64_t item, int64_t next) {
    const bool whole_row = phase == kWholeRow;
    const bool finishes = whole_row || phase == kFinish;
    if (whole_row) {
      measure_whole_row(item, next);
    } else {
      enter_row(phase, is_per_row(phase) ? item : item / args_.slices);
    }
    if ((whole_row || phase == kSelect) && row_.has_filter()) {
      if (row_.searches()) row_.find_cut(selection_);
      row_.apply_min_p();
      if (args_.min_tokens > 1) {
        best_first_.start(row_number_, row_);
        best_first_.keep_at_least(args_.min_tokens, row_.cut);
      }
      if (!whole_row) publish_cut();
    }
    if (!whole_row && !is_per_row(phase)) measure_slice(phase, item, next);
    if (finishes && args_.draws) draw();
    if (finishes && !args_.draws) filter();
  }

 private:
  __aicore__ inline void measure_slice(int32_t phase, int64_t item, int64_t next) {
    slices_.advance(item, next);
    slice_ = static_cast<int32_t>(item % args_.slices);
    if (phase == kExtent) find_extent();
    if (phase == kHistogram && row_.searches()) {
      make_histogram(row_.memory.histograms, slices_.x(), slices_.count(), row_.pivots);
    }
    if (phase == kCollect && row_.has_candidates()) {
      for (int32_t i = 0; i < row_.search_count; ++i) collect(row_.search[i], row_.memory.lists[i]);
    }
    if (phase == kTally && row_.has_answer && (args_.draws || row_.selects())) tally();
  }

  __aicore__ inline void measure_whole_row(int64_t row, int64_t next) {
    row_number_ = row;
    slices_.advance(row, next);
    float found[2 * kPivots];
    measures_.find_extent(found_, slices_.x(), slices_.count());
    read_floats(found, found_, 2);
    found[2] = -found[0];
    found[3] = -found[1];
    row_.set_extent(row, found);
    if (row_.searches()) {
      take_histogram(found_, slices_.x(), slices_.count(), row_.pivots);
      read_floats(found, found_, 2 * kPivots);
      row_.set_histogram(found);
      selection_.use_slice(slices_.x(), slices_.count());
    }
  }

  // Reads those of the row's records that the phase needs.
  __aicore__ inline void enter_row(int32_t phase, int64_t row) {
    if (row == row_number_) return;
    row_number_ = row;
    row_.memory.locate(args_, row);
    if (phase == kExtent) return;
    float found[2 * kPivots];
    records_.fold(found, 4, row_.memory.extents, kBlockWords, true);
    row_.set_extent(row, found);
    if (row_.searches() && (phase == kCollect || phase == kSelect)) {
      records_.fold(found, 2 * kPivots, row_.memory.histograms, 2 * kPivots, false);
      row_.set_histogram(found);
    }
    if (row_.has_filter() && phase > kSelect) {
      load_for_scalar(scalars_, row_.memory.cut, 2);
      row_.cut = {scalars_.GetValue(0), static_cast<int32_t>(scalars_.GetValue(1))};
    }
    if (phase == kFinish) kept_.open_tallies();
  }

  template <typename T>
  __aicore__ inline void publish(const Gm<T>& to, const Ub<T>& from, int32_t count) {
    out_.EnQue(from);
    Ub<T> ready = out_.DeQue<T>();
    store(to, ready, count);
    out_.FreeTensor(ready);
  }

  __aicore__ inline void find_extent() {
    const Ub<float> record = out_.AllocTensor<float>();
    vec::fill(record, 0, kBlockWords);
    measures_.find_extent(record, slices_.x(), slices_.count(), true);
    publish(row_.memory.extents[slice_ * kBlockWords], record, kBlockWords);
  }

  __aicore__ inline void take_histogram(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                        const Pivots& pivots) {
    histogram_.take(to, x, count, pivots, row_.uses_top_p(), row_.settings.top_k > 0);
  }

  __aicore__ inline void make_histogram(const Gm<float>& records, const Ub<float>& x, int32_t count,
                                        const Pivots& pivots) {
    const Ub<float> record = out_.AllocTensor<float>();
    take_histogram(record, x, count, pivots);
    publish(records[slice_ * 2 * kPivots], record, 2 * kPivots);
  }

  __aicore__ inline void collect(const Search& search, const CandidateList& to) {
    Ub<float> list = out_.AllocTensor<float>();
    const int32_t count = measures_.collect(list, slices_.x(), slices_.count(), search.bracket);
    const int32_t padded = round_up(count, kRepeatWords);
    float extent[2] = {0, 0};
    if (count > 0) {
      measures_.find_extent(found_, list, padded);
      read_floats(extent, found_, 2);
    }
    make_histogram(to.histograms, list, padded, search.pivots);
    if (extent[kHighest] != -extent[kMinusLowest]) {
      publish(to.logits[slice_ * args_.slice_length], list, round_up(count, kBlockWords));
    } else {
      out_.FreeTensor(list);
    }
    const Ub<float> record = out_.AllocTensor<float>();
    vec::fill(record, static_cast<float>(count), kBlockWords);
    if (count > 0) {
      vec::copy(record, found_, 2);
    } else {
      vec::fill(record, minus_infinity(), 2);
    }
    publish(to.counts[slice_ * kBlockWords], record, kBlockWords);
  }

  __aicore__ inline void publish_cut() {
    scalars_.SetValue(0, row_.cut.value);
    scalars_.SetValue(1, static_cast<float>(row_.cut.ties));
    store_from_scalar(row_.memory.cut, scalars_, 2);
  }

  __aicore__ inline void tally() {
    const Ub<float> record = out_.AllocTensor<float>();
    kept_.tally(record);
    publish(row_.memory.tallies[slice_ * kBlockWords], record, kBlockWords);
  }

  __aicore__ inline void filter() {
    const Ub<uint8_t> raw = out_.AllocTensor<uint8_t>();
    kept_.filter(raw, slice_);
    publish(args_.slice_in(args_.out, row_number_, slice_), raw,
            args_.length_of(slice_) * bytes_of(args_.type));
  }

  __aicore__ inline void draw() {
    const int64_t token = draw_.token(row_number_);
    as<int64_t>(scalars_).SetValue(0, token);
    store_from_scalar(global<float>(args_.out)[2 * row_number_], scalars_, 2);
    if (args_.logprobs != nullptr) logprobs_.write(row_number_, token, draw_);
  }

  const Arguments& args_;
  Measures measures_;
  Histogram histogram_;
  Records records_;
  RowPlan row_;
  Selection selection_;
  Slices slices_;
  BestFirst best_first_;
  KeptTokens kept_;
  Draw draw_;
  Logprobs logprobs_;
  Ub<float> found_, scalars_;
  OutQueue out_;
  int64_t row_number_ = -1;
  int32_t slice_ = 0;
};

static __aicore__ inline void run(const LogitsLaunch& args) {
  TPipe pipe;
  const Arguments arguments = {args, args.uniform != nullptr};
  LogitsKernel kernel(pipe, arguments);
  // With a k of their own, rows differ in their work, so a core takes slices of several.
  const int64_t rounds = args.phase == kCollect && args.row_top_k != nullptr ? 4 : 1;
  const int64_t items = kernel.is_per_row(args.phase) ? args.rows : args.rows * args.slices;
  for (int64_t round = 0; round < rounds; ++round) {
    const int64_t first = items * round / rounds;
    const Share share = own_share(items * (round + 1) / rounds - first);
    for (int64_t item = first + share.begin, end = first + share.end; item < end; ++item) {
      kernel.run(args.phase, item, item + 1 < end ? item + 1 : -1);
    }
  }
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_logits(RAGGED_PARAMETERS(RAGGED_LOGITS)) {
  RAGGED_RUN(sampling::LogitsLaunch, RAGGED_LOGITS);
}
