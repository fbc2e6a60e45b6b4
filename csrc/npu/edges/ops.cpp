// The edge operators on an NPU.
#include "aclrtlaunch_ragged_edge_dot.h"
#include "csrc/guards/edges.h"
#include "csrc/npu/grouping/walks.h"
#include "kernels/edges/tiling.h"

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
  const Tensor out = call.empty({src.numel(), key.size(1)}, type);
  if (out.numel() == 0) return out;
  if (key.size(2) == 0) {  // The sums are 0, but a bad id must still show.
    const auto zeros = [&](int64_t nodes) {
      return call.empty({nodes, key.size(1), 1}, type).zero_();
    };
    return edge_dot(zeros(query.size(0)), zeros(key.size(0)), src, dst);
  }

  DotLaunch args = {.query = call.dense(query.to(type)),
                    .key = call.dense(key.to(type)),
                    .src_index = call.dense(src),
                    .dst_index = call.dense(dst),
                    .out = npu::address(out),
                    .edges = src.numel(),
                    .sources = key.size(0),
                    .targets = query.size(0),
                    .heads = key.size(1),
                    .depth = key.size(2),
                    .src_bytes = static_cast<int32_t>(src.element_size()),
                    .dst_bytes = static_cast<int32_t>(dst.element_size()),
                    .type = npu::float_type(type)};
  const int64_t cores = plan(call.chip(), args);
  call.launch(aclrtlaunch_ragged_edge_dot, cores, args);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("edge_aggregate", edge_aggregate);
  m.impl("_aggregate", aggregate_with<aggregate>);
  m.impl("_aggregate_grad", aggregate_grad_with<aggregate_grad>);
  m.impl("edge_dot", edge_dot);
}

}  // namespace ascend_ragged::edges
