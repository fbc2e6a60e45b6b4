#pragma once

#include <algorithm>
#include <string_view>

#include "csrc/guards/grouping.h"

namespace ascend_ragged {

enum class Reduce { kSum, kMean, kMax, kMin, kLogSumExp };

// Whether its gradient depends on the rows and the result.
inline bool weighs_rows(Reduce reduce) { return reduce != Reduce::kSum && reduce != Reduce::kMean; }

namespace guards {

inline Reduce reduction(std::string_view name) {
  constexpr std::string_view kNames[] = {"sum", "mean", "max", "min", "logsumexp"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  REQUIRE(found != std::end(kNames));
  return static_cast<Reduce>(found - kNames);
}

// That `like` could have this many rows.
inline void row_count(const Tensor& like, int64_t count) {
  REQUIRE(product_below(with_rows(like, count), 1, int64_t{1} << 50));
}

inline void graph_reduce(const Tensor& src, const Tensor& ids, int64_t nodes) {
  index(ids, src, rows(src), nodes);
  row_count(src, nodes);
}

inline void segment_reduce(const Tensor& src, const Tensor& ptr) {
  rows(src);
  boundaries(ptr, src);
  row_count(src, ptr.numel() - 1);
}

// `groups` is an index, or boundaries if the number of rows is given.
inline void reduce_grad(const Tensor& grad, const Tensor& groups, std::optional<int64_t> count,
                        const OptionalTensor& src, const OptionalTensor& out, Reduce reduce) {
  const int64_t nodes = rows(grad), edges = count.value_or(groups.numel());
  count ? boundaries(groups, grad) : index(groups, grad, edges, nodes);
  REQUIRE(!count || groups.numel() == nodes + 1);
  row_count(grad, edges);
  REQUIRE(src.has_value() == weighs_rows(reduce) && out.has_value() == weighs_rows(reduce));
  REQUIRE(!src || (alike(*out, grad) && src->dtype() == grad.dtype() && beside(*src, grad) &&
                   src->sizes().equals(with_rows(grad, edges))));
}

}  // namespace guards
}  // namespace ascend_ragged
