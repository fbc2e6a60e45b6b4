// Guards of the sampling operators.
#pragma once

#include <optional>

#include "csrc/ops/checks.h"

namespace ascend_ragged {

// In the order of the schemas. A tensor, where given, replaces its number.
struct SamplingSettings {
  double temperature;
  int64_t top_k;
  double top_p;
  double min_p;
  const std::optional<at::Tensor>& row_temperature;
  const std::optional<at::Tensor>& row_top_k;
  const std::optional<at::Tensor>& row_top_p;
  const std::optional<at::Tensor>& row_min_p;
};

// These read no element, except that under ASCEND_RAGGED_CHECK=1 the first raises on a tensor's bad
// setting. Otherwise the kernels answer such a row with -1 or NaN. `uniform` is null for a filter.
void guard_logits(const char* op, const at::Tensor& logits, const at::Tensor* uniform,
                  const SamplingSettings& settings);
void guard_topp_sample(const at::Tensor& cum_probs, const at::Tensor& top_p,
                       const at::Tensor& uniform);
void guard_philox_uniform(const at::Tensor& seeds, const at::Tensor& offsets);

}  // namespace ascend_ragged
