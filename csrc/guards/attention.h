#pragma once

#include "csrc/guards/grouping.h"

namespace ascend_ragged {

// Both backends' kernels take a head's row in whole blocks of 8 numbers.
inline int64_t whole_blocks(int64_t size) { return (size + 7) / 8 * 8; }

inline at::ScalarType real_type(const Tensor& rows) {
  return rows.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
}

// See attention/inputs.py.
struct AttentionOperands {
  Tensor target, source;
  OptionalTensor value, att, bias, edge_term, dropout;
  double scale_or_slope;

  const Tensor& messages() const { return value ? *value : source; }
  int64_t heads() const { return target.size(1); }
};

struct AttentionUpstream {
  const Tensor &out, &shift, &total, &grad_out;
  // If the weights have a gradient: that, and each target's sum of it times the weights.
  const OptionalTensor &grad_weights, &weighted_grads;
};

// Of target, source, value, att, bias and edge_term; undefined where there is no such operand.
using AttentionGradients = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor>;

// The native operators, made of functions that take these structs.
template <auto function>
std::vector<Tensor> attend_with(const Tensor& target, const Tensor& source,
                                const OptionalTensor& value, const OptionalTensor& att,
                                const OptionalTensor& bias, const OptionalTensor& edge_term,
                                const OptionalTensor& dropout, double scale_or_slope,
                                const Tensor& slots, const Tensor& ptr, int64_t edges,
                                bool self_loops, bool return_weights) {
  return function({target, source, value, att, bias, edge_term, dropout, scale_or_slope},
                  {slots, ptr, edges, self_loops}, return_weights);
}

template <auto function>
AttentionGradients attend_backward_with(
    const Tensor& target, const Tensor& source, const OptionalTensor& value,
    const OptionalTensor& att, const OptionalTensor& bias, const OptionalTensor& edge_term,
    const OptionalTensor& dropout, double scale_or_slope, const Tensor& slots, const Tensor& ptr,
    int64_t edges, bool self_loops, const Tensor& by_source, const Tensor& source_ptr,
    const Tensor& out, const Tensor& shift, const Tensor& total, const Tensor& grad_out,
    const OptionalTensor& grad_weights, const OptionalTensor& weighted_grads) {
  return function({target, source, value, att, bias, edge_term, dropout, scale_or_slope},
                  {slots, ptr, edges, self_loops}, {by_source, source_ptr, edges, self_loops},
                  {out, shift, total, grad_out, grad_weights, weighted_grads});
}

template <typename Operand, auto function>
Tensor with_grouping(Operand a, Operand b, const Tensor& slots, const Tensor& ptr, int64_t edges,
                     bool self_loops) {
  return function(a, b, {slots, ptr, edges, self_loops});
}

namespace guards {

// Rows of heads may have a half type. Everything else has the type of the arithmetic.
inline bool is_rows(const OptionalTensor& tensor, const Tensor& first, at::IntArrayRef sizes) {
  return !tensor || (is_float(*tensor) && beside(*tensor, first) &&
                     tensor->dtype() == first.dtype() && tensor->sizes() == sizes);
}
inline bool is_operand(const OptionalTensor& tensor, const Tensor& first, at::IntArrayRef sizes) {
  return !tensor || (is_float(first) && tensor->scalar_type() == real_type(first) &&
                     beside(*tensor, first) && tensor->sizes() == sizes);
}

inline void attention(const AttentionOperands& x, const Grouping& by_target) {
  const Tensor& target = x.target;
  graph_side(by_target, target);
  REQUIRE(by_target.groups() > 0 && by_target.edges < by_target.slots.size(1));
  REQUIRE((target.dim() == 2 || target.dim() == 3) && x.messages().dim() == 3);
  const int64_t sources = x.messages().size(0), heads = x.heads(), rows = by_target.edge_rows();
  const int64_t depth = target.dim() == 3 ? target.size(2) : 1;
  REQUIRE(sources > 0 && heads > 0 && depth > 0 && x.messages().size(2) > 0);
  REQUIRE(x.att ? target.dim() == 3 && !x.value && !x.bias : x.value && !x.edge_term);
  const auto is_end = target.dim() == 3 ? is_rows : is_operand;
  REQUIRE(is_end(target, x.messages(), with_rows(target, by_target.groups())));
  REQUIRE(is_end(x.source, x.messages(), with_rows(target, sources)));
  REQUIRE(is_rows(x.value, x.messages(), {sources, heads, x.messages().size(2)}));
  REQUIRE(is_operand(x.att, target, {heads, depth}) &&
          is_rows(x.edge_term, target, {rows, heads, depth}));
  REQUIRE(is_operand(x.bias, target, {rows, heads}) &&
          is_operand(x.dropout, target, {rows, heads}));
}

inline void attention_backward(const AttentionOperands& x, const Grouping& by_target,
                               const Grouping& by_source, const AttentionUpstream& upstream) {
  attention(x, by_target);
  graph_side(by_source, x.target);
  REQUIRE(by_source.slots.sizes() == by_target.slots.sizes() &&
          by_source.groups() == x.source.size(0));
  const int64_t targets = by_target.groups();
  for (const Tensor& rows : {upstream.out, upstream.grad_out}) {
    REQUIRE(is_operand(rows, x.target, with_rows(x.messages(), targets)));
  }
  for (const OptionalTensor& numbers :
       {OptionalTensor(upstream.shift), OptionalTensor(upstream.total), upstream.weighted_grads}) {
    REQUIRE(is_operand(numbers, x.target, {targets, x.heads()}));
  }
  REQUIRE(is_operand(upstream.grad_weights, x.target, {by_target.edge_rows(), x.heads()}));
}

struct FeatureShape {
  int64_t heads, columns;
};

// Any two of table [H, N, C], features [E, C] and weights [E, H].
inline FeatureShape edge_features(const OptionalTensor& table, const OptionalTensor& features,
                                  const OptionalTensor& weights, const Grouping& order) {
  const Tensor& first = table ? *table : *features;
  graph_side(order, first);
  REQUIRE(order.groups() > 0 && order.edges < order.slots.size(1));
  REQUIRE(first.dim() > 1 && (table || weights->dim() == 2));
  const int64_t heads = table ? table->size(0) : weights->size(1), columns = first.size(-1);
  REQUIRE(heads > 0 && columns > 0 && product_below({heads, order.groups(), columns}, 8));
  REQUIRE(is_operand(table, first, {heads, order.groups(), columns}));
  REQUIRE(is_operand(features, first, {order.edge_rows(), columns}));
  REQUIRE(is_operand(weights, first, {order.edge_rows(), heads}));
  return {heads, columns};
}

inline FeatureShape spread_rows(at::TensorList weights, at::TensorList tables,
                                const Grouping& order) {
  REQUIRE(weights.size() == tables.size() && (tables.size() == 1 || tables.size() == 2));
  REQUIRE(alike(tables.front(), tables.back()) && alike(weights.front(), weights.back()));
  return edge_features(tables[0], {}, weights[0], order);
}

}  // namespace guards
}  // namespace ascend_ragged
