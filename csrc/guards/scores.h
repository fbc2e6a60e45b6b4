// The operators that score given tokens, and what their backends share.
#pragma once

#include <cfloat>

#include "csrc/guards/require.h"

namespace ascend_ragged {

// A row's summary is its largest logit, the log of its total mass relative to that, its entropy,
// and the variance of its log-probabilities.
constexpr int64_t kSummaryFields = 4;

inline at::IntArrayRef rows_of(const Tensor& logits) {
  return logits.sizes().slice(0, logits.dim() - 1);
}

inline at::DimVector summary_shape(const Tensor& logits) {
  at::DimVector sizes(logits.sizes());
  sizes.back() = kSummaryFields;
  return sizes;
}

// How many of the entropy and the variance to find. A temperature's gradient needs one more.
inline int moments_for(bool with_entropy, const OptionalTensor& row_temperature) {
  return with_entropy + row_temperature.has_value();
}

namespace guards {

inline bool has_form(const Tensor& tensor, at::IntArrayRef sizes, const Tensor& logits) {
  return tensor.sizes() == sizes && beside(tensor, logits);
}

inline void tempered(const Tensor& logits, double temperature, const OptionalTensor& per_row) {
  REQUIRE(is_float(logits) && logits.dim() > 0 && logits.size(-1) > 0);
  REQUIRE(temperature >= FLT_MIN && temperature <= FLT_MAX);
  REQUIRE(!per_row || (is_float(*per_row) && has_form(*per_row, rows_of(logits), logits)));
}

inline void scores(const Tensor& logits, const Tensor& tokens, double temperature,
                   const OptionalTensor& row_temperature) {
  tempered(logits, temperature, row_temperature);
  REQUIRE(is_integer(tokens) && has_form(tokens, rows_of(logits), logits));
}

inline void score_gradient(const Tensor& logits, const Tensor& tokens, double temperature,
                           const OptionalTensor& row_temperature, const Tensor& summary,
                           const Tensor& grad_logprobs, const OptionalTensor& grad_entropy) {
  tempered(logits, temperature, row_temperature);
  REQUIRE(is_integer(tokens) && beside(tokens, logits) && tokens.dim() == logits.dim());
  REQUIRE(rows_of(tokens) == rows_of(logits) && tokens.size(-1) > 0);
  REQUIRE(summary.scalar_type() == c10::promoteTypes(logits.scalar_type(), at::kFloat));
  REQUIRE(is_bounded(summary) && has_form(summary, summary_shape(logits), logits));
  REQUIRE(grad_logprobs.scalar_type() == at::kFloat);
  REQUIRE(has_form(grad_logprobs, tokens.sizes(), logits));
  REQUIRE(!grad_entropy || (grad_entropy->scalar_type() == at::kFloat &&
                            has_form(*grad_entropy, rows_of(logits), logits)));
}

}  // namespace guards
}  // namespace ascend_ragged
