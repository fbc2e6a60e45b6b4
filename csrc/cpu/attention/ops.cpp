// The CPU kernels of attention, and of the edge features beside it.
#include <torch/library.h>

#include "csrc/cpu/attention/node_walk.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu::attention {
namespace {

Tensor padded(std::vector<int64_t> sizes, at::ScalarType type) {
  sizes.back() = whole_blocks(sizes.back());
  return allocate_output(sizes, type);
}

// Without the padding that `like` lacks.
Tensor cut(const Tensor& rows, const OptionalTensor& like) {
  if (!like || rows.size(-1) == like->size(-1)) return rows;
  return contiguous(rows.narrow(-1, 0, like->size(-1)));
}

// A job, and the dense copies that it reads. The rows of heads, in a third dimension, are padded.
class Call {
 public:
  Call(const Tensor& first, int64_t heads)
      : type(real_type(first)), job{.heads = heads, .row_type = float_type(type)} {}

  explicit Call(const AttentionOperands& x) : Call(x.target, x.heads()) {
    job.score = x.att ? Score::kGatV2 : x.target.dim() == 2 ? Score::kGat : Score::kDot;
    job.key_depth = job.score == Score::kGat ? 0 : whole_blocks(x.target.size(2));
    job.value_depth = whole_blocks(x.messages().size(2));
    job.scale_or_slope = x.scale_or_slope;
    job.row_type = float_type(x.messages());
    job.own = dense(x.target);
    job.other = dense(x.source);
    job.value = x.value ? dense(x.value) : job.other;
    if (x.att) job.att = dense(x.att->unsqueeze(0));
    job.bias = dense(x.bias);
    job.edge_term = dense(x.edge_term);
    job.dropout = dense(x.dropout);
  }

  Table dense(const OptionalTensor& tensor, bool pads = false) {
    if (!tensor) return {};
    const int64_t depth = tensor->size(-1);
    if (depth == whole_blocks(depth) || !(pads || tensor->dim() == 3))
      return table_of(kept_.emplace_back(contiguous(*tensor)));
    const Tensor& copy = kept_.emplace_back(padded(tensor->sizes().vec(), tensor->scalar_type()));
    copy.zero_().narrow(-1, 0, depth).copy_(*tensor);
    return table_of(copy);
  }

  // Of a table [H, N, C].
  Table dense_by_head(const Tensor& table) {
    const Table swapped = dense(table);
    return {swapped.data, swapped.head_stride, swapped.row_stride};
  }

  // Every head has the same features.
  void set_features(const Tensor& features) {
    job.edge_term = dense(features, true);
    job.edge_term.head_stride = 0;
    job.key_depth = whole_blocks(features.size(1));
  }

  Tensor empty(at::IntArrayRef sizes) const {
    return sizes.size() == 3 ? padded(sizes.vec(), type) : allocate_output(sizes, type);
  }
  Tensor empty_like(const OptionalTensor& tensor) const {
    return tensor ? empty(tensor->sizes()) : Tensor();
  }

  const at::ScalarType type;
  Job job;

 private:
  std::vector<Tensor> kept_;
};

std::vector<Tensor> attend(const AttentionOperands& x, const Grouping& by_target,
                           bool return_weights) {
  guards::attention(x, by_target);
  Call call(x);
  Job& job = call.job;
  const NodeWalk walk(by_target, x.source.size(0));
  const int64_t nodes = by_target.groups();
  const Tensor out = call.empty(with_rows(x.messages(), nodes));
  const Tensor shift = call.empty({nodes, job.heads}), total = call.empty({nodes, job.heads});
  const Tensor weights =
      return_weights ? call.empty({by_target.edge_rows(), job.heads}) : call.empty({0});
  if (return_weights) job.weights = table_of(weights);
  walk.run(kForward, job, {out, shift, total});
  if (return_weights) {
    job.shift = table_of(shift);
    job.total = table_of(total);
    walk.run(kWeights, job);
    walk.clear_replaced_loops(weights);
  }
  return {cut(out, x.messages()), weights, shift, total};
}

// A target's delta is the sum over its edges of weight times the weight's gradient.
Tensor pack_softmax(Call& call, const AttentionUpstream& upstream) {
  Job job = call.job;
  const Tensor softmax = call.empty({upstream.total.size(0), 4 * job.heads});
  job.softmax = table_of(softmax);
  job.shift = call.dense(upstream.shift);
  job.total = call.dense(upstream.total);
  job.delta = call.dense(upstream.weighted_grads);
  job.value = call.dense(upstream.out);
  parallel_ranges(
      softmax.size(0), kGrainElements / (job.heads * job.value_depth) + 1,
      [&](int64_t begin, int64_t end) { kernels_for(job).pack_softmax(job, begin, end); });
  return softmax;
}

AttentionGradients attend_backward(const AttentionOperands& x, const Grouping& by_target,
                                   const Grouping& by_source, const AttentionUpstream& upstream) {
  guards::attention_backward(x, by_target, by_source, upstream);
  Call call(x);
  Job& job = call.job;
  const NodeWalk sources(by_source, by_target.groups());
  const NodeWalk targets(by_target, by_source.groups());
  job.grad_out = call.dense(upstream.grad_out);
  job.grad_weights = call.dense(upstream.grad_weights);
  const Tensor softmax = pack_softmax(call, upstream);
  job.softmax = table_of(softmax);
  const Tensor of_scores = call.empty({by_target.edge_rows(), job.heads});
  job.score_grads = table_of(of_scores);

  const Tensor of_source = call.empty_like(x.source), of_value = call.empty_like(x.value);
  Job reversed = job;
  std::swap(reversed.own, reversed.other);
  if (job.score == Score::kGat) reversed.other = table_of(softmax.slice(1, 3 * job.heads));
  sources.run(kBySource, reversed,
              x.value ? std::vector{of_source, of_value} : std::vector{of_source});

  const Tensor of_target = call.empty_like(x.target), of_term = call.empty_like(x.edge_term);
  const Tensor shares_of_att = x.att ? call.empty_like(x.target) : Tensor();
  job.term_grads = table_of(of_term);
  targets.run(kByTarget, job,
              x.att ? std::vector{of_target, shares_of_att} : std::vector{of_target});
  targets.clear_replaced_loops(x.bias ? of_scores : of_term);
  const Tensor of_att = x.att ? cut(shares_of_att.sum(0), x.att) : Tensor();
  return {
      cut(of_target, x.target), cut(of_source, x.source), cut(of_value, x.value), of_att, of_scores,
      cut(of_term, x.edge_term)};
}

Tensor feature_dots(const Tensor& table, const Tensor& features, const Grouping& order) {
  Call call(table, guards::edge_features(table, features, {}, order).heads);
  const Tensor dots = call.empty({order.edge_rows(), call.job.heads});
  call.set_features(features);
  call.job.own = call.dense_by_head(table);
  call.job.weights = table_of(dots);
  const NodeWalk walk(order, INT32_MAX);
  walk.run(kFeatureDots, call.job);
  walk.clear_replaced_loops(dots);
  return dots;
}

Tensor feature_sums(const Tensor& weights, const Tensor& features, const Grouping& order) {
  const auto [heads, columns] = guards::edge_features({}, features, weights, order);
  Call call(features, heads);
  const Tensor sums = call.empty({heads, order.groups(), columns});
  call.set_features(features);
  call.job.weights = call.dense(weights);
  NodeWalk(order, INT32_MAX).run(kFeatureSums, call.job, {sums.transpose(0, 1)});
  return cut(sums, features);
}

Tensor spread_rows(at::TensorList weights, at::TensorList tables, const Grouping& order) {
  const auto [heads, columns] = guards::spread_rows(weights, tables, order);
  Call call(tables[0], heads);
  const Tensor rows = call.empty({order.edge_rows(), whole_blocks(columns)});
  call.job.key_depth = rows.size(1);
  call.job.term_grads = table_of(rows);
  call.job.own = call.dense_by_head(tables[0]);
  call.job.weights = call.dense(weights[0]);
  if (tables.size() == 2) {
    call.job.other = call.dense_by_head(tables[1]);
    call.job.score_grads = call.dense(weights[1]);
  }
  const NodeWalk walk(order, INT32_MAX);
  walk.run(kSpreadRows, call.job);
  walk.clear_replaced_loops(rows);
  return cut(rows, tables[0]);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("attend", attend_with<attend>);
  m.impl("attend_backward", attend_backward_with<attend_backward>);
  m.impl("feature_dots", with_grouping<const Tensor&, feature_dots>);
  m.impl("feature_sums", with_grouping<const Tensor&, feature_sums>);
  m.impl("spread_rows", with_grouping<at::TensorList, spread_rows>);
}

}  // namespace ascend_ragged::cpu::attention
