#pragma once

#include <cfloat>

#include "csrc/guards/require.h"

namespace ascend_ragged {

template <typename Number>
struct Setting {
  Number number;
  const OptionalTensor& per_row;  // Replaces the number where it is given.
};

struct SamplingSettings {
  Setting<double> temperature;
  Setting<int64_t> top_k;
  Setting<double> top_p, min_p;
  int64_t min_tokens;
  bool keep_ties;    // Top-k keeps every token that ties with the k-th.
  bool min_p_first;  // Min-p comes before top-k and top-p.
};

// An operator whose schema ends with the settings, made of a function that takes them as a struct.
template <auto function>
struct WithSettings;

template <typename Result, typename... Others,
          Result (*function)(const SamplingSettings&, Others...)>
struct WithSettings<function> {
  static Result call(Others... others, double temperature, int64_t top_k, double top_p,
                     double min_p, const OptionalTensor& row_temperature,
                     const OptionalTensor& row_top_k, const OptionalTensor& row_top_p,
                     const OptionalTensor& row_min_p, int64_t min_tokens, bool keep_ties,
                     bool min_p_first) {
    return function({{temperature, row_temperature},
                     {top_k, row_top_k},
                     {top_p, row_top_p},
                     {min_p, row_min_p},
                     min_tokens,
                     keep_ties,
                     min_p_first},
                    others...);
  }
};

namespace guards {

inline bool is_per_row(const Tensor& values, const Tensor& rows) {
  const auto sizes = values.sizes();
  return beside(values, rows) && (sizes.equals({rows.size(0)}) || sizes.equals({rows.size(0), 1}));
}

inline void vocabulary(const Tensor& rows, const Tensor* uniform) {
  REQUIRE(is_float(rows) && rows.dim() == 2 && rows.size(1) > 0);
  REQUIRE(!uniform || (uniform->scalar_type() == at::kFloat && is_per_row(*uniform, rows)));
}

template <typename Number>
void setting(const Setting<Number>& setting, const Tensor& logits, Number lowest, Number highest) {
  const auto is_of_its_kind = std::is_integral_v<Number> ? is_integer : is_float;
  const OptionalTensor& per_row = setting.per_row;
  REQUIRE(setting.number >= lowest && setting.number <= highest);
  REQUIRE(!per_row || (is_of_its_kind(*per_row) && is_per_row(*per_row, logits)));
}

// `uniform` is null for a filter. The kernels answer a bad value in a tensor with -1 or NaN.
inline void logits(const Tensor& logits, const Tensor* uniform, const SamplingSettings& settings) {
  vocabulary(logits, uniform);
  setting<double>(settings.temperature, logits, 0, FLT_MAX);
  setting<int64_t>(settings.top_k, logits, -1, INT64_MAX);
  setting<double>(settings.top_p, logits, 0, 1);
  setting<double>(settings.min_p, logits, 0, 1);
  REQUIRE(settings.min_tokens >= 1);
}

inline void top_tokens(int64_t top_n) { REQUIRE(top_n >= 0 && top_n <= 256); }

inline void topp_sample(const Tensor& sums, const Tensor& top_p, const Tensor& uniform) {
  vocabulary(sums, &uniform);
  REQUIRE(sums.size(1) <= INT32_MAX && top_p.dtype() == sums.dtype() && beside(top_p, sums));
  REQUIRE(top_p.sizes().equals({sums.size(0), 1}) || top_p.sizes().equals({1, 1}));
}

inline void philox(const Tensor& seeds, const Tensor& offsets) {
  REQUIRE(is_bounded(seeds) && seeds.scalar_type() == at::kLong && alike(offsets, seeds));
}

}  // namespace guards
}  // namespace ascend_ragged
