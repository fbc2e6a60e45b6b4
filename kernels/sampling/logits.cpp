// The operators on raw logits. launch.h lists the phases.
#include "logprobs.h"

namespace ascend_ragged::sampling {

class LogitsKernel {
 public:
  __aicore__ inline LogitsKernel(TPipe& pipe, const Arguments& args)
      : args_(args),
        measures_(pipe, args.capacity()),
        histogram_(pipe, measures_),
        records_(pipe, args.slices),
        row_(args, measures_, records_),
        selection_(pipe, args, measures_, histogram_, records_),
        slices_(pipe, args),
        ranking_(pipe, selection_.buffer()),
        best_first_(pipe, args, slices_, measures_, records_, ranking_),
        kept_(args, row_, slices_, measures_, records_),
        draw_(args, row_, slices_, measures_, records_, kept_),
        logprobs_(pipe, args, row_, slices_, measures_, records_, best_first_),
        found_(scratch<float>(pipe, 2 * kPivots)),
        scalars_(scratch<float>(pipe, kBlockWords)) {
    pipe.InitBuffer(out_, 2, args.slice_length * sizeof(float));
  }

  __aicore__ inline bool is_per_row(int32_t phase) const {
    return sampling::is_per_row(phase, args_.draws);
  }

  // For a core that takes a row through several phases.
  __aicore__ inline void start_row() { row_.thorough = false; }
  __aicore__ inline int32_t phase_after(int32_t phase) {
    if (!failed_) return phase + 1;
    failed_ = false;
    row_.thorough = true;
    row_number_ = -1;
    return kHistogram;
  }

  // `item` is a row or a slice, and `next` the one that this core takes afterwards, or -1.
  __aicore__ inline void run(int32_t phase, int64_t item, int64_t next) {
    const bool whole_row = phase == kWholeRow, finishes = whole_row || phase == kFinish;
    if (whole_row) {
      row_number_ = item;
      slices_.advance(item, next);
    } else {
      enter_row(phase, is_per_row(phase) ? item : item / args_.slices);
      if (!row_.needs(phase)) return;
      if (!is_per_row(phase)) measure_slice(phase, item, next);
    }
    const bool listed = is_per_row(phase) && row_.has_shortlist();
    if (listed) {
      failed_ = !load_shortlist(slices_, ranking_, args_, row_.memory, row_number_,
                                row_.settings.top_k, args_.keep_ties);
      if (failed_) return;
    }
    if (whole_row || listed) measure_row_in_ub();
    if ((row_.in_ub || phase == kSelect) && row_.has_filter()) {
      failed_ = row_.searches() && !row_.find_cut(selection_);
      if (failed_) return;
      row_.apply_min_p();
      if (args_.min_tokens > 1) {
        best_first_.start(row_number_, row_, args_.min_tokens, row_.in_ub);
        best_first_.keep_at_least(args_.min_tokens, row_.cut);
      }
      if (!finishes) publish_cut();
    }
    if (finishes && args_.draws) draw();
    if (finishes && !args_.draws) filter();
  }

 private:
  __aicore__ inline void measure_slice(int32_t phase, int64_t item, int64_t next) {
    slice_ = static_cast<int32_t>(item % args_.slices);
    // The next row may skip this phase, and would leave its slice in the queue.
    const bool reads_next = phase == kExtent || phase == kFinish || slice_ + 1 < args_.slices;
    slices_.advance(item, reads_next ? next : -1);
    if (phase == kExtent) find_extent();
    if (phase == kHistogram) measure_pivots();
    if (phase == kCollect) {
      for (int32_t i = 0; i < row_.search_count; ++i) collect(row_.search[i], row_.memory.lists[i]);
    }
    if (phase == kTally) tally();
  }

  __aicore__ inline void measure_row_in_ub() {
    float found[2 * kPivots];
    measures_.find_extent(found_, slices_.x(), slices_.count());
    read_floats(found, found_, 2);
    found[2] = -found[0];
    found[3] = -found[1];
    row_.in_ub = true;
    row_.set_extent(row_number_, found);
    if (row_.searches()) {
      take_histogram(found_, slices_.x(), slices_.count(), row_.pivots);
      read_floats(found, found_, 2 * kPivots);
      row_.set_histogram(found);
      selection_.use_slice(slices_.x(), slices_.count());
    }
  }

  // Reads those of the row's records that the phase needs, and that this core does not know yet.
  __aicore__ inline void enter_row(int32_t phase, int64_t row) {
    if (row == row_number_ && phase == phase_) return;
    const int32_t previous = row == row_number_ ? phase_ : kExtent;
    row_number_ = row;
    phase_ = phase;
    row_.memory.locate(args_, row);
    row_.in_ub = false;
    selection_.use_slice(slices_.x(), 0);
    if (phase == kExtent) return;
    float found[2 * kPivots];
    if (previous == kExtent) {
      records_.fold(found, 4, row_.memory.extents, kBlockWords, true);
      row_.set_extent(row, found);
    }
    const bool searches = row_.searches() && !row_.has_shortlist();
    if (searches && (phase == kCollect || phase == kSelect) && previous < kCollect) {
      records_.fold(found, 2 * kPivots, row_.memory.histograms, 2 * kPivots, false);
      if (row_.estimates()) {
        row_.set_estimate(found);
      } else {
        row_.set_histogram(found);
      }
    }
    if (row_.needs(kSelect) && phase > kSelect && previous < kSelect) {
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
    const Ub<float> record = out_.AllocTensor<float>(), leaders = record[kRepeatWords];
    float extent[2];
    measures_.survey(leaders, extent, slices_.x(), slices_.count());
    const float words[4] = {extent[0], extent[1], -extent[0], -extent[1]};
    vec::fill(record, words[3], kBlockWords);
    for (int32_t count = 3; count > 0; --count) vec::fill(record, words[count - 1], count);
    out_.EnQue(record);
    Ub<float> ready = out_.DeQue<float>();
    store(row_.memory.extents[slice_ * kBlockWords], ready, kBlockWords);
    if (args_.has_leaders) store(row_.memory.leaders[slice_ * kRepeatWords], leaders, kRepeatWords);
    out_.FreeTensor(ready);
  }

  __aicore__ inline void take_histogram(const Ub<float>& to, const Ub<float>& x, int32_t count,
                                        const Pivots& pivots) {
    histogram_.take(to, x, count, pivots, row_.uses_top_p(), row_.settings.top_k > 0);
  }

  __aicore__ inline void measure_pivots() {
    const Ub<float> record = out_.AllocTensor<float>(), &x = slices_.x();
    const bool estimates = row_.estimates();
    const Ub<float> measured = estimates ? selection_.buffer() : x;
    const int32_t count = slices_.count();
    take_histogram(record, measured, estimates ? Measures::take_sample(measured, x, count) : count,
                   row_.pivots);
    if (estimates) {
      measures_.weigh(x, count);
      measures_.sum_above(record[kPivots], x, count, row_.pivots.at[kPivots - 1]);
    }
    publish(row_.memory.histograms[slice_ * 2 * kPivots], record, 2 * kPivots);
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
    const Ub<float> finer = out_.AllocTensor<float>();
    take_histogram(finer, list, padded, search.pivots);
    publish(to.histograms[slice_ * 2 * kPivots], finer, 2 * kPivots);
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
    if (row_.estimates()) {
      measures_.weigh(slices_.x(), slices_.count());
      measures_.sum_above(record[kMassBeyond], slices_.x(), slices_.count(), search.bracket.high);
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
  Ranking ranking_;
  BestFirst best_first_;
  KeptTokens kept_;
  Draw draw_;
  Logprobs logprobs_;
  Ub<float> found_, scalars_;
  OutQueue out_;
  int64_t row_number_ = -1;
  int32_t phase_ = kExtent, slice_ = 0;
  bool failed_ = false;  // The shortlist overflowed, or the cut lay outside the estimated bracket.
};

static __aicore__ inline void run(const LogitsLaunch& args) {
  TPipe pipe;
  const Arguments arguments = {args, args.uniform != nullptr};
  LogitsKernel kernel(pipe, arguments);
  // With a k of their own, rows differ in their work, so a core takes slices of several.
  const int64_t rounds = args.phase == kCollect && args.row_top_k != nullptr ? 4 : 1;
  // A turn is one row through the launch's phases, or else one round of slices.
  const bool row_by_row = args.by_row && args.phase != kWholeRow;
  const Share turns = row_by_row ? own_share(args.rows) : Share{0, rounds};
  for (int64_t turn = turns.begin; turn < turns.end; ++turn) {
    kernel.start_row();
    for (int32_t phase = args.phase; phase <= args.last_phase; phase = kernel.phase_after(phase)) {
      const int64_t each = kernel.is_per_row(phase) ? 1 : args.slices;
      Share items = {turn * each, (turn + 1) * each};
      if (!row_by_row) {
        const int64_t first = args.rows * each * turn / rounds;
        const Share share = own_share(args.rows * each * (turn + 1) / rounds - first);
        items = {first + share.begin, first + share.end};
      }
      order<HardEvent::MTE3_MTE2>();  // A phase reads the records of the one before.
      for (int64_t item = items.begin; item < items.end; ++item) {
        kernel.run(phase, item, item + 1 < items.end ? item + 1 : -1);
      }
    }
  }
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_logits(RAGGED_PARAMETERS(RAGGED_LOGITS)) {
  RAGGED_RUN(sampling::LogitsLaunch, RAGGED_LOGITS);
}
