// The edge operators on an NPU.
#include <ATen/ops/arange.h>

#include "aclrtlaunch_ragged_edge_dot.h"
#include "csrc/guards/edges.h"
#include "csrc/npu/grouping/walks.h"
#include "kernels/edges/launch.h"

namespace ascend_ragged::edges {
namespace {

using grouping::FoldLaunch;
using grouping::Term;

at::ScalarType promoted(const Tensor& a, const Tensor& b) {
  const at::ScalarType type = c10::promoteTypes(a.scalar_type(), b.scalar_type());
  REQUIRE(type != at::kDouble);
  return type;
}

Tensor edge_aggregate(const Tensor& weight, const Tensor& value, const Tensor& src,
                      const Tensor& dst, int64_t nodes) {
  guards::edge_aggregate(weight, value, src, dst, nodes);
  npu::Call call("edge_aggregate", value);
  const at::ScalarType type = promoted(weight, value);
  FoldLaunch args = grouping::over_index(call, dst, nodes);
  args.far_ids = call.dense(src);
  args.far_id_bytes = src.element_size();
  const Tensor out = call.empty(with_rows(value, nodes), type);
  return fold(call, args, Term::kRow,
              {.far = value.to(type), .weights = weight.to(type), .out = out});
}

Tensor aggregate(const Aggregation& given) {
  npu::Call call("aggregate", given.rows);
  auto args = grouping::over_slots<FoldLaunch>(call, given.by_target);
  args.fold = static_cast<grouping::Fold>(given.reduce);
  const Tensor out = call.empty(with_rows(given.rows, args.groups), given.rows.scalar_type());
  return fold(call, args, Term::kRow, {.far = given.rows, .weights = given.weight, .out = out});
}

// The same fold over the other grouping, of the gradient divided among each target's edges.
Tensor aggregate_grad(const Aggregation& given, const Grouping& by_source, const Tensor& x,
                      const Tensor& out) {
  const Tensor& grad = given.rows;
  REQUIRE(grad.scalar_type() != at::kDouble);
  npu::Call call("aggregate", grad);
  auto targets = grouping::over_slots<FoldLaunch>(call, given.by_target);
  auto sources = grouping::over_slots<FoldLaunch>(call, by_source);
  sources.target_ids = targets.ids;
  const at::ScalarType type = given.reduce == Reduce::kSum ? grad.scalar_type() : at::kFloat;
  const Tensor weights = given.weight.defined() ? given.weight.to(type) : Tensor();
  grouping::WalkTensors tables = {
      .far = grad, .weights = weights, .out = call.empty(with_rows(grad, sources.groups), type)};
  if (given.reduce == Reduce::kMean) tables.far = shares_of(call, grad, targets, Term::kRow, {});
  if (x.defined()) {
    tables.far = out.to(type);
    tables.own = x.to(type);
    tables.shares = shares_of(call, grad, targets, Term::kTie,
                              {.far = tables.own, .own = tables.far, .weights = weights});
  }
  const Term term = x.defined() ? Term::kTiedShare : Term::kRow;
  return fold(call, sources, term, tables).to(grad.scalar_type());
}

Tensor edge_dot(const Tensor& query, const Tensor& key, const Tensor& src, const Tensor& dst) {
  guards::edge_dot(query, key, src, dst);
  npu::Call call("edge_dot", key);
  const at::ScalarType type = promoted(query, key);
  const int64_t edges = src.numel(), heads = key.size(1), depth = key.size(2);
  const auto filled = [&](at::IntArrayRef shape, at::ScalarType of, int value) {
    return call.empty(shape, of).fill_(value);
  };
  if (edges == 0 || heads == 0) return call.empty({edges, heads}, type);
  if (depth == 0) {  // The sums are 0, but a bad id must still show.
    return edge_dot(filled({query.size(0), heads, 1}, type, 0),
                    filled({key.size(0), heads, 1}, type, 0), src, dst);
  }
  REQUIRE(heads * depth < 1 << 30);
  auto args = DotLaunch{.ids = call.dense(dst), .far_ids = call.dense(src), .slots = edges};
  args.groups = query.size(0);
  args.id_bytes = dst.element_size();
  args.far_id_bytes = src.element_size();
  args.heads = heads;
  args.depth = depth;
  args.dots = true;
  grouping::plan_chunks(args);
  const int64_t parts = grouping::Features(args).parts();
  const at::ScalarType wide = parts > 1 ? at::kFloat : type;
  args.type = npu::float_type(wide);
  const Tensor out = call.empty({edges, heads * parts}, wide);
  grouping::walk_slots<DotBuffers>(
      call, aclrtlaunch_ragged_edge_dot, args,
      {.far = key.to(wide), .shares = query.to(wide), .edge_out = out});
  if (parts == 1) return out;
  // A dot product with ones adds up the parts of a long head.
  return edge_dot(out.view({edges, heads, parts}), filled({1, heads, parts}, wide, 1),
                  filled({edges}, at::kInt, 0), at::arange(edges, dst.options().dtype(at::kLong)))
      .to(type);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("edge_aggregate", edge_aggregate);
  m.impl("_aggregate", aggregate_with<aggregate>);
  m.impl("_aggregate_grad", aggregate_grad_with<aggregate_grad>);
  m.impl("edge_dot", edge_dot);
}

}  // namespace ascend_ragged::edges
