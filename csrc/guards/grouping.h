#pragma once

#include <algorithm>
#include <string_view>

#include "csrc/guards/require.h"

namespace ascend_ragged {

// See Grouping in grouping/order.py. The slots beyond `edges` are spare loops.
struct Grouping {
  const Tensor &slots, &ptr;
  int64_t edges;
  bool self_loops = false;  // Whether the spare loops count, in place of those among the edges.

  int64_t groups() const { return ptr.numel() - 1; }
  int64_t edge_rows() const { return self_loops ? slots.size(1) : edges; }
};

enum class Reduce { kSum, kMean, kMax, kMin, kLogSumExp };

// Whether its gradient depends on the rows and the result.
inline bool weighs_rows(Reduce reduce) { return reduce != Reduce::kSum && reduce != Reduce::kMean; }

}  // namespace ascend_ragged

namespace ascend_ragged::guards {

inline Reduce reduction(std::string_view name) {
  constexpr std::string_view kNames[] = {"sum", "mean", "max", "min", "logsumexp"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  REQUIRE(found != std::end(kNames));
  return static_cast<Reduce>(found - kNames);
}

inline void graph_side(const Grouping& side, const Tensor& data) {
  const auto& [slots, ptr, edges, self_loops] = side;
  REQUIRE(slots.dtype() == at::kInt && slots.dim() == 2 && slots.size(0) == 3);
  REQUIRE(ptr.dtype() == at::kInt && ptr.dim() == 1 && ptr.numel() > 0);
  REQUIRE(edges >= 0 && edges <= slots.size(1) && slots.size(1) - edges <= side.groups());
  REQUIRE(std::max(slots.size(1), side.groups()) <= INT32_MAX);
  REQUIRE(beside(slots, data) && beside(ptr, data));
}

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
