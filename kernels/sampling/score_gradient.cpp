// The gradient of log-probabilities and entropy, with one read of the logits and one write. A
// logit's is (its tokens' gradients + p * (constant + slope * log p)) / temperature.
#include "scored_rows.h"

namespace ascend_ragged::sampling {

class ScoreGradient {
 public:
  __aicore__ inline ScoreGradient(TPipe& pipe, const ScoreGradientLaunch& args)
      : args_(args),
        rows_(pipe, args),
        log_p_(scratch<float>(pipe, args.slice_length + kRepeatWords)),
        spare_(scratch<float>(pipe, args.slice_length)) {
    pipe.InitBuffer(out_, 2, args.slice_length * bytes_of(args.type));
  }

  __aicore__ inline void write_slices(int64_t begin, int64_t end) {
    for (int64_t item = begin - 1; item < end; ++item) {
      if (item + 1 < end) rows_.fetch(item + 1);
      if (item < begin) continue;
      if (item == begin || item % args_.slices == 0) start_row(item / args_.slices);
      write_slice(rows_.first_of(item), rows_.length_of(item));
    }
  }

 private:
  __aicore__ inline float token_grad(int64_t k) const {
    return global<float>(args_.grad_logprobs).GetValue(row_ * args_.listed + k);
  }
  __aicore__ inline float summary(SummaryField field) const {
    return global<float>(args_.summary).GetValue(row_ * kSummaryWords + field);
  }

  __aicore__ inline void start_row(int64_t row) {
    row_ = row;
    takes_part_ = rows_.takes_part(row);
    slope_ = args_.grad_entropy == nullptr ? 0 : -global<float>(args_.grad_entropy).GetValue(row);
    constant_ = slope_ * summary(kEntropy);
    has_gradient_ = !(slope_ == 0);
    for (int64_t k = 0; k < args_.listed; ++k) {
      if (!rows_.has(rows_.token(row, k))) continue;
      const float grad = token_grad(k);
      constant_ -= grad;
      has_gradient_ = has_gradient_ || !(grad == 0);
    }
  }

  __aicore__ inline void write_slice(int64_t first, int32_t length) {
    if (takes_part_) rows_.take(log_p_, length);
    Ub<uint8_t> raw = out_.AllocTensor<uint8_t>();
    const Ub<float> result = result_place(raw, args_.type, spare_);
    if (takes_part_ && has_gradient_) {
      differentiate(result, first, length);
    } else {
      vec::fill(result, 0, length);
    }
    narrow(raw, args_.type, result, length);
    out_.EnQue(raw);
    raw = out_.DeQue<uint8_t>();
    const int32_t size = bytes_of(args_.type);
    store(global<uint8_t>(args_.out)[(row_ * args_.vocabulary + first) * size], raw, length * size);
    out_.FreeTensor(raw);
  }

  __aicore__ inline void differentiate(const Ub<float>& result, int64_t first, int32_t length) {
    const float temperature = rows_.temperature(row_);
    find_distances(log_p_, log_p_, summary(kBestLogit), temperature, length);
    vec::add(log_p_, log_p_, -summary(kLogTotal), length);
    vec::exp(result, log_p_, length);
    if (slope_ == 0) {
      vec::mul(result, result, constant_, length);
    } else {
      vec::max(log_p_, log_p_, kFarthest, length);
      vec::mul(log_p_, log_p_, slope_, length);
      vec::add(log_p_, log_p_, constant_, length);
      vec::mul(result, result, log_p_, length);
    }
    for (int64_t k = 0; k < args_.listed; ++k) {
      const int64_t token = rows_.token(row_, k);
      if (token < first || token >= first + length) continue;
      const int32_t at = static_cast<int32_t>(token - first);
      order<HardEvent::V_S>();
      result.SetValue(at, result.GetValue(at) + token_grad(k));
      order<HardEvent::S_V>();
      order<HardEvent::S_MTE3>();
    }
    if (temperature != 1) vec::mul(result, result, 1 / temperature, length);
  }

  const ScoreGradientLaunch& args_;
  ScoredRows<ScoreGradientLaunch> rows_;
  Ub<float> log_p_;  // A spare repeat after it puts spare_ in other banks.
  Ub<float> spare_;
  OutQueue out_;
  int64_t row_ = 0;
  float constant_ = 0, slope_ = 0;
  bool takes_part_ = false, has_gradient_ = false;
};

static __aicore__ inline void run(const ScoreGradientLaunch& args) {
  TPipe pipe;
  ScoreGradient gradient(pipe, args);
  const Share slices = own_share(args.rows * args.slices);
  gradient.write_slices(slices.begin, slices.end);
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_score_gradient(
    RAGGED_PARAMETERS(RAGGED_SCORE_GRADIENT)) {
  RAGGED_RUN(sampling::ScoreGradientLaunch, RAGGED_SCORE_GRADIENT);
}
