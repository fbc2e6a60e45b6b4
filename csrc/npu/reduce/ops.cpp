// The reductions and their gradient on an NPU.
#include "csrc/guards/reduce.h"
#include "csrc/npu/grouping/walks.h"

namespace ascend_ragged::grouping {
namespace {

FoldLaunch over_given(npu::Call& call, const Tensor& index, int64_t nodes, const Tensor& slots,
                      const OptionalTensor& ptr) {
  if (!ptr) return over_index(call, index, nodes, checked_sorting(call, slots, index));
  return over_slots<FoldLaunch>(call, guards::row_grouping(slots, *ptr, index, nodes));
}

Tensor reduce_rows(npu::Call& call, FoldLaunch args, const Tensor& src, std::string_view name) {
  args.fold = static_cast<Fold>(guards::reduction(name));  // The two lists are in the same order.
  const Tensor out = call.empty(with_rows(src, args.groups), src.scalar_type());
  return fold(call, args, Term::kRow, {.terms = src, .out = out});
}

Tensor graph_reduce(const Tensor& src, const Tensor& index, int64_t nodes, std::string_view name) {
  guards::graph_reduce(src, index, nodes);
  npu::Call call("graph_reduce", src);
  return reduce_rows(call, over_index(call, index, nodes), src, name);
}

Tensor grouped_reduce(const Tensor& src, const Tensor& index, int64_t nodes, std::string_view name,
                      const Tensor& slots, const OptionalTensor& ptr) {
  guards::graph_reduce(src, index, nodes);
  npu::Call call("graph_reduce", src);
  return reduce_rows(call, over_given(call, index, nodes, slots, ptr), src, name);
}

Tensor segment_reduce(const Tensor& src, const Tensor& ptr, std::string_view name) {
  guards::segment_reduce(src, ptr);
  npu::Call call("segment_reduce", src);
  return reduce_rows(call, over_boundaries(call, ptr, src.size(0)).first, src, name);
}

// Each row has a weight, and gets that share of its group's gradient.
Tensor reduce_grad(const Tensor& grad, const Tensor& groups, std::optional<int64_t> rows,
                   const OptionalTensor& src, const OptionalTensor& out, std::string_view name,
                   const OptionalTensor& slots, const OptionalTensor& ptr) {
  const Reduce reduce = guards::reduction(name);
  guards::reduce_grad(grad, groups, rows, src, out, reduce, slots, ptr);
  npu::Call call("the gradient of a reduction", grad);
  REQUIRE(grad.scalar_type() != at::kDouble && grad.size(0) <= 1 << kKeyBits &&
          groups.numel() <= kMaxEdges);
  FoldLaunch order;
  Tensor ids = groups;
  if (rows) std::tie(order, ids) = over_boundaries(call, groups, *rows);
  // Combines each row of `terms` with its group's row of `table`.
  const auto spread = [&](Term term, const Tensor& table, const Tensor& terms = {}) {
    const FoldLaunch args = {.far_ids = call.dense(ids),
                             .slots = ids.numel(),
                             .edges = ids.numel(),
                             .far_id_bytes = static_cast<int32_t>(ids.element_size())};
    const Tensor result = call.empty(with_rows(grad, ids.numel()), table.scalar_type());
    return fold(call, args, term, {.far = table, .terms = terms, .edge_out = result});
  };
  if (reduce == Reduce::kSum) return spread(Term::kRow, grad);

  if (slots) order = over_given(call, ids, grad.size(0), *slots, ptr);
  if (!slots && !rows) order = over_index(call, ids, grad.size(0));
  const bool is_soft = reduce == Reduce::kLogSumExp;
  const Tensor weights = src ? spread(is_soft ? Term::kExpOfDifference : Term::kTie,
                                      out->to(at::kFloat), src->to(at::kFloat))
                             : Tensor();
  const Tensor shares = shares_of(call, grad, order, Term::kRow, {.terms = weights});
  if (!src) return spread(Term::kRow, shares.to(grad.scalar_type()));
  return spread(is_soft ? Term::kProductOrZero : Term::kProduct, shares, weights)
      .to(grad.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("graph_reduce", graph_reduce);
  m.impl("_grouped_reduce", grouped_reduce);
  m.impl("segment_reduce", segment_reduce);
  m.impl("_reduce_grad", reduce_grad);
}

}  // namespace ascend_ragged::grouping
