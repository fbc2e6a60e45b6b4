#pragma once

#include "csrc/guards/require.h"

namespace ascend_ragged::guards {

inline int64_t largest_id(std::optional<int64_t> nodes) { return nodes ? *nodes - 1 : INT64_MAX; }

inline void index(const Tensor& index, const Tensor& data, int64_t edges,
                  std::optional<int64_t> nodes) {
  REQUIRE(is_integer(index) && index.sizes().equals({edges}) && beside(index, data));
  REQUIRE(!nodes || *nodes >= (edges > 0));
}

inline void boundaries(const Tensor& ptr, const Tensor& data) {
  REQUIRE(is_integer(ptr) && ptr.dim() == 1 && ptr.numel() > 0 && beside(ptr, data));
}

inline void group_index(const Tensor& ids, int64_t nodes) {
  index(ids, ids, ids.numel(), nodes);
  REQUIRE(nodes < int64_t{1} << 50 && (ids.scalar_type() == at::kLong || ids.numel() <= INT32_MAX));
}

inline void edge_index(const Tensor& ends, int64_t sources, int64_t targets) {
  REQUIRE(is_integer(ends) && ends.dim() == 2 && ends.size(0) == 2);
  REQUIRE(std::min(sources, targets) >= (ends.size(1) > 0));
  REQUIRE(std::max(sources, targets) <= INT32_MAX - ends.size(1));
}

// Rows that fall into groups, and their gradient if there is one.
inline int64_t rows(const Tensor& values, const Tensor* gradient = nullptr) {
  REQUIRE(is_float(values) && values.dim() > 0 && (!gradient || alike(*gradient, values)));
  return values.size(0);
}

}  // namespace ascend_ragged::guards
