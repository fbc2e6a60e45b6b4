// Attention on an NPU. Built-in operators pack the rows that each pass reads, and take the steps
// that concern a node alone. kernels/attention/launch.h has the passes and the layout of the rows.
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include "aclrtlaunch_ragged_attend.h"
#include "aclrtlaunch_ragged_edge_features.h"
#include "csrc/guards/attention.h"
#include "csrc/npu/grouping/walks.h"
#include "kernels/attention/launch.h"

namespace ascend_ragged::attention {
namespace {

using grouping::WalkTensors;

Tensor padded(const Tensor& rows, int64_t multiple = kBlockWords) {
  const int64_t padding = round_up(rows.size(-1), multiple) - rows.size(-1);
  return padding == 0 ? rows : at::constant_pad_nd(rows, {0, padding});
}

// Rows of whole blocks. Half-precision numbers keep their bits, two to a word.
Tensor as_words(const Tensor& part) {
  const Tensor rows = padded(part.flatten(1), kBlockBytes / part.element_size());
  if (rows.element_size() == 4) return rows;
  const bool is_aligned = rows.storage_offset() % 2 == 0;
  const Tensor dense = is_aligned ? rows : rows.clone(at::MemoryFormat::Contiguous);
  return dense.contiguous().view(-1).view(at::kFloat).view({rows.size(0), rows.size(1) / 2});
}

// Puts side by side the parts that are given.
Tensor packed(std::initializer_list<OptionalTensor> parts) {
  std::vector<Tensor> pieces;
  for (const OptionalTensor& part : parts) {
    if (part && part->defined()) pieces.push_back(as_words(*part));
  }
  return pieces.empty() ? Tensor() : pieces.size() == 1 ? pieces[0] : at::cat(pieces, 1);
}

// The heads that the kernels take in one call.
struct HeadRange {
  int64_t first, count;

  OptionalTensor of(const OptionalTensor& tensor, int64_t dim = 1) const {
    return tensor ? tensor->narrow(dim, first, count) : tensor;
  }
  // A head's row is padded to whole blocks. `att` and the tables have their heads in dimension 0.
  OptionalTensor rows(const OptionalTensor& tensor, int64_t dim = 1) const {
    return tensor && tensor->dim() > dim + 1 ? padded(*of(tensor, dim)) : of(tensor, dim);
  }
  AttentionOperands operands(const AttentionOperands& x) const {
    return {*rows(x.target), *rows(x.source),   rows(x.value), rows(x.att, 0),
            of(x.bias),      rows(x.edge_term), of(x.dropout), x.scale_or_slope};
  }
};

// Calls `run` for `most` heads at a time, and joins each of its results along its dimension.
template <size_t kCount, typename Run>
std::vector<Tensor> by_heads(int64_t heads, int64_t most, const int (&dims)[kCount], Run run) {
  TORCH_CHECK_NOT_IMPLEMENTED(most > 0, "ascend_ragged: a head is too wide for an NPU's kernels");
  std::vector<Tensor> parts[kCount], joined;
  for (int64_t first = 0; first < heads; first += most) {
    const std::vector<Tensor> results = run(HeadRange{first, std::min(most, heads - first)});
    for (size_t i = 0; i < kCount; ++i) parts[i].push_back(results[i]);
  }
  for (size_t i = 0; i < kCount; ++i) {
    const bool is_whole = heads <= most || !parts[i][0].defined();
    joined.push_back(is_whole ? parts[i][0] : at::cat(parts[i], dims[i]));
  }
  return joined;
}

// A node's row holds both its wide parts, and four numbers a head that are padded to blocks.
int64_t most_heads(const AttentionOperands& x) {
  const int64_t keys = x.target.dim() == 3 ? whole_blocks(x.target.size(2)) : 0;
  return (kMostRowFloats - 4 * kBlockWords) / (keys + whole_blocks(x.messages().size(2)) + 4);
}

// Returns `tables` with results of the two widths.
WalkTensors run_pass(npu::Call& call, Launch args, Pass pass, const Grouping& order,
                     WalkTensors tables, int64_t out_width, int64_t edge_out_width = 0) {
  REQUIRE((tables.own.defined() ? tables.own : tables.terms).scalar_type() == at::kFloat);
  tables.out = call.empty({order.groups(), out_width}, at::kFloat)
                   .fill_(pass == Pass::kMaxima ? -INFINITY : 0);
  tables.edge_out = call.empty({order.edge_rows(), edge_out_width}, at::kFloat);
  if (order.self_loops && edge_out_width > 0) tables.edge_out.zero_();  // For the replaced loops.
  if (order.edge_rows() == 0) return tables;
  args.pass = pass;
  args.fold = pass == Pass::kMaxima ? Fold::kMax : Fold::kSum;
  args.chunk_heads = args.heads;  // Rows are never cut.
  args.depth = args.chunk_depth = 1;
  const auto launcher =
      pass >= Pass::kFeatureDots ? aclrtlaunch_ragged_edge_features : aclrtlaunch_ragged_attend;
  grouping::walk_slots<Buffers>(call, launcher, grouping::over_slots(call, order, args), tables);
  return tables;
}

Launch describe(npu::Call& call, const AttentionOperands& x) {
  Launch args;
  args.score = x.att ? Score::kGatV2 : x.target.dim() == 2 ? Score::kGat : Score::kDot;
  args.att = x.att ? call.dense(*x.att) : nullptr;
  args.row_type = npu::float_type(x.messages().scalar_type());
  args.heads = x.heads();
  args.key_depth = args.score == Score::kGat ? 0 : x.target.size(2);
  args.value_depth = x.messages().size(2);
  (args.score == Score::kDot ? args.scale : args.slope) = x.scale_or_slope;
  args.has_bias = x.bias.has_value();
  args.has_dropout = x.dropout.has_value();
  return args;
}

// The columns from `first` on, as the heads of a tensor like `like`, without their padding.
Tensor part_of(const Tensor& rows, int64_t first, int64_t heads, const Tensor& like) {
  if (like.dim() == 2) return rows.narrow(1, first, heads);
  const int64_t depth = whole_blocks(like.size(2));
  return rows.narrow(1, first, heads * depth)
      .unflatten(1, {heads, depth})
      .narrow(2, 0, like.size(2));
}

std::vector<Tensor> attend(const AttentionOperands& all, const Grouping& order,
                           bool return_weights) {
  guards::attention(all, order);
  npu::Call call("attention", all.target);
  return by_heads(all.heads(), most_heads(all), {1, 1, 1, 1}, [&](HeadRange range) {
    const AttentionOperands x = range.operands(all);
    const Launch args = describe(call, x);
    const int64_t heads = x.heads(), narrow = whole_blocks(heads),
                  width = Buffers(args).value_width;
    WalkTensors scoring = {.far = packed({x.source}),
                           .own = packed({x.target}),
                           .terms = packed({x.edge_term}),
                           .weights = packed({x.bias})};
    const Tensor shift = run_pass(call, args, Pass::kMaxima, order, scoring, narrow).out;
    const WalkTensors summing = {.far = packed({scoring.far, x.value}),
                                 .own = packed({scoring.own, shift}),
                                 .terms = scoring.terms,
                                 .weights = packed({scoring.weights, x.dropout})};
    const Tensor sums = run_pass(call, args, Pass::kSums, order, summing, width + narrow).out;
    // The highest score adds 1, so only a node without one has a total below that.
    const Tensor total = sums.narrow(1, width, heads).clamp_min(1).contiguous();
    const Tensor out = part_of(sums, 0, heads, all.messages()).div(total.unsqueeze(2));
    Tensor weights = call.empty({0}, at::kFloat);
    if (return_weights) {
      scoring.own = packed({summing.own, total});
      weights = run_pass(call, args, Pass::kWeights, order, scoring, 0, narrow).edge_out;
      weights = weights.narrow(1, 0, heads).contiguous();
    }
    return std::vector{out.contiguous(), weights, shift.narrow(1, 0, heads).contiguous(), total};
  });
}

AttentionGradients attend_backward(const AttentionOperands& all, const Grouping& by_target,
                                   const Grouping& by_source, const AttentionUpstream& upstream) {
  guards::attention_backward(all, by_target, by_source, upstream);
  npu::Call call("attention", all.target);
  const Tensor delta = upstream.grad_out.mul(upstream.out).sum(2);
  if (upstream.weighted_grads) delta.add_(*upstream.weighted_grads);
  const auto found =
      by_heads(all.heads(), most_heads(all), {1, 1, 1, 0, 1, 1}, [&](HeadRange range) {
        const AttentionOperands x = range.operands(all);
        Launch args = describe(call, x);
        args.has_grad_weights = upstream.grad_weights.has_value();
        const int64_t heads = x.heads(), width = Buffers(args).key_width;
        WalkTensors tables = {
            .far = packed({x.target, range.of(upstream.shift), range.of(upstream.total),
                           range.of(delta), range.rows(upstream.grad_out)}),
            .own = packed({x.source, x.value}),
            .terms = packed({x.edge_term}),
            .weights = packed({x.bias, x.dropout, range.of(upstream.grad_weights)})};
        // GAT's target needs only the sum of its scores' gradients, which the plain fold finds.
        const bool is_gat = args.score == Score::kGat;
        const int64_t edge_width = is_gat || x.bias ? whole_blocks(heads) : x.edge_term ? width : 0;
        tables = run_pass(call, args, Pass::kBySource, by_source, tables,
                          width + Buffers(args).value_width, is_gat ? edge_width : 0);
        const Tensor of_sources = tables.out;
        if (is_gat) {
          tables.out = call.empty({by_target.groups(), width}, at::kFloat);
          fold(call, grouping::over_slots<grouping::FoldLaunch>(call, by_target),
               grouping::Term::kRow, {.terms = tables.edge_out, .out = tables.out});
        } else {
          std::swap(tables.far, tables.own);
          tables = run_pass(call, args, Pass::kByTarget, by_target, tables,
                            x.att ? 2 * width : width, edge_width);
        }
        const Tensor of_target = part_of(tables.out, 0, heads, all.target), none;
        const Tensor of_source = part_of(of_sources, 0, heads, all.source);
        const Tensor of_value = part_of(of_sources, width, heads, all.messages());
        if (!x.att) {
          const Tensor of_bias = x.bias ? tables.edge_out.narrow(1, 0, heads) : none;
          return std::vector{of_target, of_source, of_value, none, of_bias, none};
        }
        const Tensor of_att = part_of(tables.out, width, heads, all.target).sum(0);
        const Tensor of_terms = x.edge_term ? part_of(tables.edge_out, 0, heads, all.target) : none;
        return std::vector{of_target, of_source.add(of_value), none, of_att, none, of_terms};
      });
  return {found[0], found[1], found[2], found[3], found[4], found[5]};
}

// Runs a pass over edge features with the operands that it has, for a few heads at a time.
Tensor feature_pass(Pass pass, const OptionalTensor& table, const OptionalTensor& features,
                    const OptionalTensor& weights, const Grouping& order) {
  const guards::FeatureShape shape = guards::edge_features(table, features, weights, order);
  npu::Call call("graph_attention", table ? *table : *features);
  const int64_t depth = whole_blocks(shape.columns);
  const Tensor terms = features ? padded(*features) : Tensor();
  return by_heads(
      shape.heads, kMostRowFloats / depth, {pass == Pass::kFeatureDots}, [&](HeadRange range) {
        const Launch args = {.heads = static_cast<int32_t>(range.count),
                             .key_depth = static_cast<int32_t>(depth)};
        const WalkTensors tables = {
            .own = table ? range.rows(table, 0)->transpose(0, 1).flatten(1) : Tensor(),
            .terms = terms,
            .weights = packed({range.of(weights)})};
        if (pass == Pass::kFeatureSums) {
          const Tensor sums = run_pass(call, args, pass, order, tables, range.count * depth).out;
          return std::vector{
              sums.unflatten(1, {range.count, depth}).narrow(2, 0, shape.columns).transpose(0, 1)};
        }
        const int64_t width = pass == Pass::kFeatureDots ? range.count : shape.columns;
        const Tensor rows = run_pass(call, args, pass, order, tables, 0, whole_blocks(width))
                                .edge_out.narrow(1, 0, width);
        return std::vector{pass == Pass::kFeatureDots ? rows : rows.unsqueeze(0)};
      })[0];
}

Tensor feature_dots(const Tensor& table, const Tensor& features, const Grouping& order) {
  return feature_pass(Pass::kFeatureDots, table, features, {}, order);
}

Tensor feature_sums(const Tensor& weights, const Tensor& features, const Grouping& order) {
  return feature_pass(Pass::kFeatureSums, {}, features, weights, order).contiguous();
}

Tensor spread_rows(at::TensorList weights, at::TensorList tables, const Grouping& order) {
  guards::spread_rows(weights, tables, order);
  const auto spread = [&](int64_t i) {  // Each range of heads gives a part of the sum.
    const Tensor parts = feature_pass(Pass::kSpreadRows, tables[i], {}, weights[i], order);
    return parts.size(0) == 1 ? parts[0] : parts.sum(0);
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
