// Attention on an NPU. Built-in operators pack the rows that each pass reads, and take the steps
// that concern a node alone. kernels/attention/launch.h has the passes and the layout of the rows.
#include <ATen/ops/cat.h>

#include "aclrtlaunch_ragged_attend.h"
#include "aclrtlaunch_ragged_edge_features.h"
#include "csrc/guards/attention.h"
#include "csrc/npu/grouping/grouping.h"
#include "kernels/attention/tiling.h"

namespace ascend_ragged::attention {
namespace {

// Puts side by side the parts that are given, each padded to whole blocks.
Tensor packed(std::initializer_list<OptionalTensor> parts) {
  std::vector<Tensor> pieces;
  for (const OptionalTensor& part : parts) {
    if (!part) continue;
    const Tensor& rows = pieces.emplace_back(part->flatten(1));
    const int64_t padding = -rows.size(1) & (kBlockWords - 1);
    if (padding > 0) pieces.push_back(rows.new_zeros({rows.size(0), padding}));
  }
  return pieces.empty() ? Tensor() : pieces.size() == 1 ? pieces[0] : at::cat(pieces, 1);
}

// The tables that a pass reads, any of which may be undefined, and the widths that it writes.
struct Tables {
  Tensor own, neighbours, edge_numbers, edge_terms;
  int64_t out_pitch, edge_out_pitch;
};

struct Written {
  Tensor by_node, by_edge;
};

Written run_pass(npu::Call& call, Launch args, Pass pass, const Grouping& order,
                 const Tables& tables) {
  const auto take = [&](const Tensor& table, void*& address, int32_t& pitch) {
    if (!table.defined()) return;
    REQUIRE(table.size(1) <= kMostRowFloats && table.scalar_type() == at::kFloat);
    address = call.dense(table);
    pitch = table.size(1);
  };
  const Written written = {call.empty({order.groups(), tables.out_pitch}, at::kFloat)
                               .fill_(pass == Pass::kMaxima ? -INFINITY : 0),
                           call.empty({order.edge_rows(), tables.edge_out_pitch}, at::kFloat)};
  if (order.self_loops && tables.edge_out_pitch > 0)
    written.by_edge.zero_();  // No pass visits a replaced loop.
  take(tables.own, args.own, args.own_pitch);
  take(tables.neighbours, args.neighbours, args.neighbour_pitch);
  take(tables.edge_numbers, args.edge_numbers, args.number_pitch);
  take(tables.edge_terms, args.edge_terms, args.term_pitch);
  take(written.by_node, args.out, args.out_pitch);
  take(written.by_edge, args.edge_out, args.edge_out_pitch);
  if (order.edge_rows() == 0) return written;

  args.pass = pass;
  args.slots = call.dense(order.slots);
  args.slot_count = order.slots.size(1);
  args.edges = order.edges;
  args.nodes = order.groups();
  args.neighbour_count = tables.neighbours.defined() ? tables.neighbours.size(0) : 0;
  args.self_loops = order.self_loops;
  const grouping::WalkPlan sizes = plan(call.chip(), args);
  REQUIRE(Buffers(args).fits_instructions() && Buffers(args).ub_bytes() <= call.chip().ub_bytes);
  args.partials = call.workspace(sizes.partial_bytes);
  args.seams = call.workspace(sizes.seam_bytes);
  const auto launcher =
      Buffers(args).is_features ? aclrtlaunch_ragged_edge_features : aclrtlaunch_ragged_attend;
  grouping::walk(call, launcher, sizes.cores, sizes.seam_cores, args);
  return written;
}

Launch describe(npu::Call& call, const AttentionOperands& x) {
  REQUIRE(x.source.size(0) <= INT32_MAX && x.messages()[0].numel() <= kMostRowFloats &&
          x.target[0].numel() <= kMostRowFloats);
  Launch args;
  args.score = x.att ? Score::kGatV2 : x.target.dim() == 2 ? Score::kGat : Score::kDot;
  args.att = x.att ? call.dense(*x.att) : nullptr;
  args.heads = x.heads();
  args.key_depth = args.score == Score::kGat ? 0 : x.target.size(2);
  args.value_depth = x.messages().size(2);
  args.factor = x.factor;
  args.has_bias = x.bias.has_value();
  return args;
}

// The columns from `first` on, in the shape of `like`.
Tensor part_of(const Tensor& rows, int64_t first, const Tensor& like) {
  return rows.narrow(1, first, like[0].numel()).reshape(with_rows(like, rows.size(0)));
}

std::vector<Tensor> attend(const AttentionOperands& x, const Grouping& order, bool return_weights) {
  guards::attention(x, order);
  npu::Call call("attention", x.target);
  Launch args = describe(call, x);
  const int64_t heads = x.heads(), padded_heads = Buffers(args).padded_heads,
                width = Buffers(args).value_width;
  const Tensor keys = packed({x.source}), biases = packed({x.bias}), terms = packed({x.edge_term});
  const Tensor shift = run_pass(call, args, Pass::kMaxima, order,
                                {packed({x.target}), keys, biases, terms, padded_heads, 0})
                           .by_node;

  args.has_keep = x.keep.has_value();
  const Tensor sums = run_pass(call, args, Pass::kSums, order,
                               {packed({x.target, shift}), packed({x.source, x.value}),
                                packed({x.bias, x.keep}), terms, width + padded_heads, 0})
                          .by_node;
  const Tensor highest = shift.narrow(1, 0, heads).contiguous();
  const Tensor terms_summed = sums.narrow(1, width, heads);
  const Tensor total = terms_summed.masked_fill(terms_summed.eq(0), 1).contiguous();
  const Tensor out = part_of(sums, 0, x.messages()).div(total.unsqueeze(2)).contiguous();
  if (!return_weights) return {out, call.empty({0}, at::kFloat), highest, total};

  args.has_keep = false;
  const Tensor weights =
      run_pass(call, args, Pass::kWeights, order,
               {packed({x.target, shift, total}), keys, biases, terms, 0, padded_heads})
          .by_edge;
  return {out, weights.narrow(1, 0, heads).contiguous(), highest, total};
}

AttentionGradients attend_backward(const AttentionOperands& x, const Grouping& by_target,
                                   const Grouping& by_source, const AttentionUpstream& upstream) {
  guards::attention_backward(x, by_target, by_source, upstream);
  npu::Call call("attention", x.target);
  Launch args = describe(call, x);
  args.has_keep = x.keep.has_value();
  args.has_grad_weights = upstream.grad_weights.has_value();
  const Buffers sizes(args);
  const int64_t width = sizes.key_width;
  const Tensor delta = upstream.grad_out.mul(upstream.out).sum(2);
  if (upstream.weighted_grads) delta.add_(*upstream.weighted_grads);
  const Tensor targets =
      packed({x.target, upstream.shift, upstream.total, delta, upstream.grad_out});
  const Tensor sources = packed({x.source, x.value}), terms = packed({x.edge_term});
  const Tensor numbers = packed({x.bias, x.keep, upstream.grad_weights});

  const Tensor of_sources =
      run_pass(call, args, Pass::kBySource, by_source,
               {sources, targets, numbers, terms, width + sizes.value_width, 0})
          .by_node;
  const auto [of_targets, of_edges] =
      run_pass(call, args, Pass::kByTarget, by_target,
               {targets, sources, numbers, terms, x.att ? 2 * width : width,
                x.bias        ? sizes.padded_heads
                : x.edge_term ? width
                              : 0});
  const Tensor of_target = part_of(of_targets, 0, x.target),
               of_source = part_of(of_sources, 0, x.source);
  const Tensor of_value = part_of(of_sources, width, x.messages());
  const Tensor none;
  if (!x.att) {
    const Tensor of_bias = x.bias ? of_edges.narrow(1, 0, x.heads()) : none;
    return {of_target, of_source, of_value, none, of_bias, none};
  }
  const Tensor of_att = part_of(of_targets, width, x.target).sum(0);
  const Tensor of_terms = x.edge_term ? part_of(of_edges, 0, x.target) : none;
  return {of_target, of_source.add(of_value), none, of_att, none, of_terms};
}

Launch describe(const guards::FeatureShape& shape) {
  REQUIRE(shape.heads * shape.columns <= kMostRowFloats);
  return {.heads = static_cast<int32_t>(shape.heads),
          .key_depth = static_cast<int32_t>(shape.columns)};
}

Tensor by_node(const Tensor& table) { return table.transpose(0, 1).flatten(1); }

Tensor feature_dots(const Tensor& table, const Tensor& features, const Grouping& order) {
  const Launch args = describe(guards::edge_features(table, features, {}, order));
  npu::Call call("graph_attention", table);
  const Tables tables = {by_node(table), {}, {}, features, 0, Buffers(args).padded_heads};
  return run_pass(call, args, Pass::kFeatureDots, order, tables).by_edge.narrow(1, 0, args.heads);
}

Tensor feature_sums(const Tensor& weights, const Tensor& features, const Grouping& order) {
  const Launch args = describe(guards::edge_features({}, features, weights, order));
  npu::Call call("graph_attention", features);
  const Tables tables = {{}, {}, packed({weights}), features, Buffers(args).key_width, 0};
  const Tensor sums = run_pass(call, args, Pass::kFeatureSums, order, tables).by_node;
  return sums.unflatten(1, {args.heads, args.key_depth}).transpose(0, 1).contiguous();
}

Tensor spread_rows(at::TensorList weights, at::TensorList tables, const Grouping& order) {
  const Launch args = describe(guards::spread_rows(weights, tables, order));
  npu::Call call("graph_attention", tables[0]);
  const auto spread = [&](int64_t i) {
    const Tables given = {by_node(tables[i]), {}, packed({weights[i]}), {}, 0, args.key_depth};
    return run_pass(call, args, Pass::kSpreadRows, order, given).by_edge;
  };
  return tables.size() == 1 ? spread(0) : spread(0).add_(spread(1));
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("attend", attend_with<attend>);
  m.impl("attend_backward", attend_backward_with<attend_backward>);
  m.impl("feature_dots", with_grouping<const Tensor&, feature_dots>);
  m.impl("feature_sums", with_grouping<const Tensor&, feature_sums>);
  m.impl("spread_rows", with_grouping<at::TensorList, spread_rows>);
}

}  // namespace ascend_ragged::attention
