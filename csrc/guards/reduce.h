#pragma once

#include "csrc/guards/grouping.h"

namespace ascend_ragged::guards {

// That `like` could have this many rows.
inline void row_count(const Tensor& like, int64_t count) {
  REQUIRE(product_below(with_rows(like, count), 1, int64_t{1} << 50));
}

inline void graph_reduce(const Tensor& src, const Tensor& ids, int64_t nodes) {
  index(ids, src, rows(src), nodes);
  row_count(src, nodes);
}

// That of a Graph whose targets are `ids`.
inline Grouping row_grouping(const Tensor& slots, const Tensor& ptr, const Tensor& ids,
                             int64_t nodes) {
  const Grouping given = {slots, ptr, ids.numel()};
  graph_side(given, ids);
  REQUIRE(given.groups() == nodes);
  return given;
}

inline void segment_reduce(const Tensor& src, const Tensor& ptr) {
  rows(src);
  boundaries(ptr, src);
  row_count(src, ptr.numel() - 1);
}

// `groups` is an index, or boundaries if the number of rows is given.
inline void reduce_grad(const Tensor& grad, const Tensor& groups, std::optional<int64_t> count,
                        const OptionalTensor& src, const OptionalTensor& out, Reduce reduce,
                        const OptionalTensor& slots, const OptionalTensor& ptr) {
  const int64_t nodes = rows(grad), edges = count.value_or(groups.numel());
  count ? boundaries(groups, grad) : index(groups, grad, edges, nodes);
  REQUIRE(!count || groups.numel() == nodes + 1);
  row_count(grad, edges);
  REQUIRE((slots || !ptr) && !(slots && count));
  if (ptr) row_grouping(*slots, *ptr, groups, nodes);
  REQUIRE(src.has_value() == weighs_rows(reduce) && out.has_value() == weighs_rows(reduce));
  REQUIRE(!src || (alike(*out, grad) && src->dtype() == grad.dtype() && beside(*src, grad) &&
                   src->sizes().equals(with_rows(grad, edges))));
}

}  // namespace ascend_ragged::guards
