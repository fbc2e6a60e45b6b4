#pragma once

#include "csrc/guards/grouping.h"

namespace ascend_ragged::guards {

inline void edges(const Tensor& sources, const Tensor& src, const Tensor& dst, int64_t targets) {
  REQUIRE(is_float(sources) && sources.dim() == 3);
  index(src, sources, src.numel(), sources.size(0));
  index(dst, sources, src.numel(), targets);
}

inline void edge_aggregate(const Tensor& weight, const Tensor& value, const Tensor& src,
                           const Tensor& dst, int64_t nodes) {
  edges(value, src, dst, nodes);
  REQUIRE(is_float(weight) && weight.sizes().equals({src.numel(), value.size(1)}));
  REQUIRE(beside(weight, value) && product_below(with_rows(value, nodes), sizeof(double)));
}

inline void edge_dot(const Tensor& query, const Tensor& key, const Tensor& src, const Tensor& dst) {
  REQUIRE(is_float(query) && query.dim() == 3 && beside(query, key));
  edges(key, src, dst, query.size(0));
  REQUIRE(key.sizes().slice(1) == query.sizes().slice(1));
}

}  // namespace ascend_ragged::guards
