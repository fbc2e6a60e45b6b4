// The log-probability of each row's token, and the row's entropy, from one read of the logits.
// With d = (logit - best) / temperature, a slice records its own best logit and its sums of
// exp(d) * d^n. Merging moves those sums to the row's best logit.
#include "scored_rows.h"

namespace ascend_ragged::sampling {

class Scorer {
 public:
  __aicore__ inline Scorer(TPipe& pipe, const ScoresLaunch& args)
      : args_(args),
        rows_(pipe, args),
        merged_(round_up(args.slices, kScoreRun)),
        x_(scratch<float>(pipe, args.slice_length + kRepeatWords)),
        terms_(scratch<float>(pipe, args.slice_length)),
        blocks_(scratch<float>(pipe, args.slice_length / kBlockWords)),
        lanes_(scratch<float>(pipe, 2 * kRepeatWords)),
        sums_(scratch<float>(pipe, kSums * merged_)),
        record_(vec::zeros<float>(pipe, kSliceRecordWords * kBlockWords)),
        number_(scratch<float>(pipe, kBlockWords)),
        raw_logit_(scratch<uint8_t>(pipe, kBlockBytes)),
        results_(scratch<float>(pipe, 3 * kBlockWords)) {}

  __aicore__ inline void sum_slices(int64_t begin, int64_t end) {
    for (int64_t item = begin - 1; item < end; ++item) {
      if (item + 1 < end) rows_.fetch(item + 1);
      if (item >= begin && rows_.takes_part(item / args_.slices)) sum_slice(item);
    }
  }

  __aicore__ inline void score(int64_t row) {
    const int64_t token = rows_.token(row);
    const float temperature = rows_.temperature(row);
    const bool is_valid =
        rows_.has(token) && temperature >= kLeastTemperature && temperature <= -vec::kLowestFloat;
    const float otherwise = token == kIgnoredToken ? 0 : vec::from_bits(vec::kNanBits);
    Scores found = {otherwise, {otherwise, otherwise, otherwise, otherwise}};
    if (is_valid) merge(row, token, temperature, found);

    for (int32_t i = 0; i < kSummaryWords; ++i) results_.SetValue(i, found.summary[i]);
    results_.SetValue(kBlockWords, found.logprob);
    results_.SetValue(2 * kBlockWords, args_.with_entropy ? found.summary[kEntropy] : 0.0f);
    order<HardEvent::S_MTE3>();
    store(global<float>(args_.summary)[row * kSummaryWords], results_, kSummaryWords);
    store(global<float>(args_.logprobs)[row], results_[kBlockWords], 1);
    store(global<float>(args_.entropy)[row], results_[2 * kBlockWords], 1);
    order<HardEvent::MTE3_S>();
  }

 private:
  static constexpr int32_t kSums = kSliceRecordWords - 1;
  static constexpr int64_t kIgnoredToken = -100;
  static constexpr float kLeastTemperature = 1.17549435e-38f;

  struct Scores {
    float logprob;
    float summary[kSummaryWords];
  };

  __aicore__ inline Gm<float> records_of(int64_t row) const {
    return global<float>(args_.records)[row * kSliceRecordWords * args_.slices];
  }
  __aicore__ inline Ub<float> recorded_sum(int32_t power) const {
    return record_[(1 + power) * kBlockWords];
  }

  __aicore__ inline void sum_slice(int64_t item) {
    const int64_t row = item / args_.slices;
    const int32_t length = rows_.length_of(item), count = round_up(length, kScoreRun);
    if (length < count) mask_last_run(count);
    rows_.take(x_, length);
    const float best = to_distances(rows_.temperature(row), count);
    vec::exp(terms_, x_, count);
    order<HardEvent::MTE3_V>();
    vec::fill(record_, best, 1);
    for (int32_t power = 0; power <= args_.moments; ++power) {
      if (power > 0) vec::mul(terms_, terms_, x_, count);
      sum(recorded_sum(power), terms_, count);
    }
    order<HardEvent::V_MTE3>();
    store_rows(records_of(row)[item % args_.slices], record_, kSliceRecordWords, 1, args_.slices);
  }

  // Leaves `found` alone if the row holds NaN or +inf, or only -inf.
  __aicore__ inline void merge(int64_t row, int64_t token, float temperature, Scores& found) {
    const int32_t slices = args_.slices, count = merged_;
    vec::fill(sums_, 0, kSums * count);
    order<HardEvent::V_MTE2>();
    load(terms_, records_of(row), slices);
    for (int32_t power = 0; power < kSums; ++power) {
      load_rows(sums_[power * count], records_of(row)[(1 + power) * slices], 1, slices, slices,
                true);
    }
    load_for_scalar(raw_logit_, rows_.logit(row, token), bytes_of(args_.type));
    order<HardEvent::MTE2_V>();
    mask_last_run(count);
    vec::copy(x_, terms_, slices);
    const float best = to_distances(temperature, count);

    // With s0, s1 and s2 for the sums: s2 += d * (2 * s1 + d * s0), and s1 += d * s0.
    const Ub<float> first = sums_[count], second = sums_[2 * count];
    vec::mul(terms_, x_, sums_, count);
    vec::add(terms_, terms_, first, count);
    vec::add(first, first, terms_, count);
    vec::mul(first, first, x_, count);
    vec::add(second, second, first, count);
    vec::copy(first, terms_, count);
    vec::exp(x_, x_, count);
    for (int32_t power = 0; power <= args_.moments; ++power) {
      vec::mul(terms_, sums_[power * count], x_, count);
      sum(recorded_sum(power), terms_, count);
    }
    vec::log(record_, recorded_sum(0), 1);
    const float logit = read(widen(raw_logit_, args_.type, number_, 1));
    const float total = read(recorded_sum(0)), log_total = read(record_);
    if (!(total > 0 && best <= -vec::kLowestFloat)) return;

    const float mean = read(recorded_sum(1)) / total;
    found.logprob = (logit / 2 - best / 2) / temperature * 2 - log_total;
    found.summary[kBestLogit] = best;
    found.summary[kLogTotal] = log_total;
    found.summary[kEntropy] = args_.moments > 0 ? log_total - mean : 0;
    found.summary[kVariance] = args_.moments > 1 ? read(recorded_sum(2)) / total - mean * mean : 0;
  }

  __aicore__ inline void mask_last_run(int32_t count) {
    vec::fill(as<int32_t>(x_)[count - kScoreRun], vec::kMinusInfinityBits, kScoreRun);
  }

  // Turns the logits in x_ into their d. Returns the best, which is never -inf.
  __aicore__ inline float to_distances(float temperature, int32_t count) {
    const int32_t lanes = count / kRepeatWords;
    AscendC::BlockReduceMax(blocks_, x_, lanes, kRepeatWords, 1, 1, 8);
    vec::barrier();
    AscendC::BlockReduceMax(lanes_, blocks_, count / kScoreRun, kRepeatWords, 1, 1, 8);
    vec::barrier();
    if (lanes > kRepeatWords) vec::max(lanes_, lanes_, lanes_[kRepeatWords], lanes - kRepeatWords);
    AscendC::WholeReduceMax(number_, lanes_, smaller(lanes, kRepeatWords), 1, 1, 1, 8,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    vec::barrier();
    const float best = larger(vec::kLowestFloat, read(number_));  // This keeps NaN.
    find_distances(x_, x_, best, temperature, count);
    vec::max(x_, x_, kFarthest, count);
    return best;
  }

  // Pairwise, so that long slices keep their accuracy.
  __aicore__ inline void sum(const Ub<float>& to, const Ub<float>& values, int32_t count) {
    const int32_t lanes = count / kRepeatWords;
    AscendC::BlockReduceSum(blocks_, values, lanes, kRepeatWords, 1, 1, 8);
    vec::barrier();
    AscendC::BlockReduceSum(lanes_, blocks_, count / kScoreRun, kRepeatWords, 1, 1, 8);
    vec::barrier();
    if (lanes > kRepeatWords) vec::add(lanes_, lanes_, lanes_[kRepeatWords], lanes - kRepeatWords);
    AscendC::WholeReduceSum(to, lanes_, smaller(lanes, kRepeatWords), 1, 1, 1, 8);
    vec::barrier();
  }

  __aicore__ inline static float read(const Ub<float>& from) {
    order<HardEvent::V_S>();
    const float value = from.GetValue(0);
    order<HardEvent::S_V>();
    return value;
  }

  const ScoresLaunch& args_;
  ScoredRows<ScoresLaunch> rows_;
  int32_t merged_;  // A row's slices, padded to whole runs.
  Ub<float> x_;     // A spare repeat after it puts terms_ in other banks.
  Ub<float> terms_, blocks_, lanes_, sums_;
  Ub<float> record_;  // A block for each word.
  Ub<float> number_;
  Ub<uint8_t> raw_logit_;
  Ub<float> results_;
};

static __aicore__ inline void run(const ScoresLaunch& args) {
  TPipe pipe;
  Scorer scorer(pipe, args);
  const Share rows = own_share(args.rows);
  if (args.phase != kMergeSlices) {
    const Share slices = args.phase == kSumSlices
                             ? own_share(args.rows * args.slices)
                             : Share{rows.begin * args.slices, rows.end * args.slices};
    scorer.sum_slices(slices.begin, slices.end);
    if (args.phase == kSumSlices) return;
    order<HardEvent::MTE3_MTE2>();
    order<HardEvent::MTE3_V>();
  }
  for (int64_t row = rows.begin; row < rows.end; ++row) scorer.score(row);
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_scores(RAGGED_PARAMETERS(RAGGED_SCORES)) {
  RAGGED_RUN(sampling::ScoresLaunch, RAGGED_SCORES);
}
