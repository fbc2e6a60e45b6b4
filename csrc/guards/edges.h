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

namespace ascend_ragged {

// The checked arguments of `_aggregate`, with x as `rows`, or those of its gradient.
struct Aggregation {
  Aggregation(const Tensor& rows, const OptionalTensor& weight, const Tensor& slots,
              const Tensor& ptr, int64_t sources, bool self_loops, std::string_view name)
      : rows(rows),
        weight(weight.value_or(Tensor())),
        by_target{slots, ptr, slots.size(-1) - std::min(sources, ptr.numel() - 1), self_loops},
        reduce(guards::reduction(name)) {
    guards::rows(rows);
    guards::graph_side(by_target, rows);
    REQUIRE(reduce != Reduce::kLogSumExp &&
            (by_target.edges == 0 || std::min(sources, by_target.groups()) > 0));
    REQUIRE(product_below(with_rows(rows, std::max(sources, by_target.groups())), sizeof(double)));
    if (!weight) return;
    const int64_t edges = by_target.edge_rows();
    REQUIRE(!weighs_rows(reduce) || rows.element_size() > 2);
    REQUIRE(weight->dtype() == rows.dtype() && beside(*weight, rows));
    REQUIRE(weight->sizes().equals({edges}) ||
            (rows.dim() > 1 && weight->sizes().equals({edges, rows.size(1)})));
  }

  // The rest of a graph, which a kernel may have no use for.
  void require_rest(const OptionalTensor& ends, const OptionalTensor& back_slots,
                    const OptionalTensor& back_ptr, int64_t sources) const {
    if (ends) guards::edge_index(*ends, sources, by_target.groups());
    REQUIRE(!ends || (ends->size(1) == by_target.edges && beside(*ends, rows)));
    REQUIRE(back_slots.has_value() == back_ptr.has_value());
    if (!back_slots) return;
    REQUIRE(back_slots->sizes() == by_target.slots.sizes() && back_ptr->numel() - 1 == sources);
    guards::graph_side({*back_slots, *back_ptr, by_target.edges}, rows);
  }

  const Tensor& rows;
  Tensor weight;  // May be undefined.
  Grouping by_target;
  Reduce reduce;
};

// The native operators, made of functions that take that struct.
template <auto function>
Tensor aggregate_with(const Tensor& x, const OptionalTensor& weight, const OptionalTensor& ends,
                      const Tensor& slots, const Tensor& ptr, const OptionalTensor& back_slots,
                      const OptionalTensor& back_ptr, bool self_loops, std::string_view reduce) {
  const Aggregation call(x, weight, slots, ptr, guards::rows(x), self_loops, reduce);
  call.require_rest(ends, back_slots, back_ptr, x.size(0));
  return function(call);
}

// `x` and `out` reach the function undefined, except for an extreme.
template <auto function>
Tensor aggregate_grad_with(const Tensor& grad, const OptionalTensor& weight,
                           const OptionalTensor& ends, const Tensor& slots, const Tensor& ptr,
                           const OptionalTensor& back_slots, const OptionalTensor& back_ptr,
                           bool self_loops, std::string_view reduce, const OptionalTensor& x,
                           const OptionalTensor& out) {
  REQUIRE(back_slots && back_ptr);
  const Aggregation call(grad, weight, slots, ptr, back_ptr->numel() - 1, self_loops, reduce);
  const Grouping by_source = {*back_slots, *back_ptr, call.by_target.edges, self_loops};
  call.require_rest(ends, back_slots, back_ptr, by_source.groups());
  REQUIRE(grad.size(0) == call.by_target.groups());
  REQUIRE(x.has_value() == weighs_rows(call.reduce) && out.has_value() == x.has_value());
  REQUIRE(!x || (alike(*out, grad) && x->dtype() == grad.dtype() && beside(*x, grad) &&
                 x->sizes().equals(with_rows(grad, by_source.groups()))));
  return function(call, by_source, x.value_or(Tensor()), out.value_or(Tensor()));
}

}  // namespace ascend_ragged
