#pragma once

#include <cmath>

#include "csrc/guards/grouping.h"

namespace ascend_ragged::guards {

inline void scores(const Tensor& values, const Tensor* gradient, int64_t heads, double scale) {
  rows(values, gradient);
  REQUIRE(values.dim() == 1 && heads > 0 && std::isfinite(scale));
}

inline void lengths(at::IntArrayRef lengths, int64_t heads, int64_t elements) {
  for (const int64_t length : lengths) {
    REQUIRE(length == 0 || product_below({length, length}, heads, elements + 1));
    elements -= length * length * heads;
  }
  REQUIRE(elements == 0);
}

}  // namespace ascend_ragged::guards
