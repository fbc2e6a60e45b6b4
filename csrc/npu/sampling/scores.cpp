// The log-probabilities and entropy of given tokens on an NPU, and their gradient.
#include "csrc/guards/scores.h"

#include "aclrtlaunch_ragged_score_gradient.h"
#include "aclrtlaunch_ragged_scores.h"
#include "csrc/npu/runtime/launch.h"
#include "kernels/sampling/tiling.h"

namespace ascend_ragged::sampling {
namespace {

static_assert(kSummaryFields == kSummaryWords);

// The kernels read the logits where they lie, if a row's are adjacent and three strides reach all
// the rows. Otherwise they read a copy.
template <typename Launch>
void locate_rows(npu::Call& call, const Tensor& logits, Launch& args) {
  at::DimVector sizes, strides;  // Innermost first, with neighbours merged where they can be.
  int64_t span = args.vocabulary;
  for (int64_t dim = logits.dim() - 2; dim >= 0; --dim) {
    const int64_t size = logits.size(dim), stride = logits.stride(dim);
    span += (size - 1) * stride;
    if (size == 1) continue;
    if (!sizes.empty() && stride == sizes.back() * strides.back()) {
      sizes.back() *= size;
    } else {
      sizes.push_back(size);
      strides.push_back(stride);
    }
  }
  if (logits.is_contiguous() || logits.stride(-1) != 1 || sizes.size() > 3) {
    args.logits = call.dense(logits);
    sizes = {args.rows};
    strides = {args.vocabulary};
  } else {
    args.logits = call.dense(logits.as_strided({span}, {1}));
  }
  sizes.resize(3, 1);
  strides.resize(3, 0);
  args.inner_size = sizes[0];
  args.middle_size = sizes[1];
  args.inner_stride = strides[0];
  args.middle_stride = strides[1];
  args.outer_stride = strides[2];
}

// What both kernels take. With no rows, the rest is left out.
template <typename Launch>
Launch scored_rows(npu::Call& call, const Tensor& logits, const Tensor& tokens, double temperature,
                   const OptionalTensor& row_temperature) {
  Launch args;
  args.type = npu::float_type(logits.scalar_type());
  args.vocabulary = logits.size(-1);
  REQUIRE(args.vocabulary <= kMaxScoredVocabulary);
  args.rows = logits.numel() / args.vocabulary;
  if (args.rows == 0) return args;
  locate_rows(call, logits, args);
  args.tokens = call.dense(tokens);
  args.listed = tokens.numel() / args.rows;
  args.token_bytes = tokens.element_size();
  args.temperature = temperature;
  if (row_temperature) args.row_temperature = call.dense(row_temperature->to(at::kFloat));
  plan_slices(args);
  return args;
}

std::tuple<Tensor, Tensor, Tensor> token_logprobs(const Tensor& logits, const Tensor& tokens,
                                                  double temperature,
                                                  const OptionalTensor& row_temperature,
                                                  bool with_entropy) {
  guards::scores(logits, tokens, temperature, row_temperature);
  npu::Call call("token_logprobs", logits);
  auto args = scored_rows<ScoresLaunch>(call, logits, tokens, temperature, row_temperature);
  const Tensor logprobs = call.empty(tokens.sizes(), at::kFloat);
  const Tensor entropy = call.empty(tokens.sizes(), at::kFloat);
  const Tensor summary = call.empty(summary_shape(logits), at::kFloat);
  if (args.rows == 0) return {logprobs, entropy, summary};

  args.logprobs = npu::address(logprobs);
  args.entropy = npu::address(entropy);
  args.summary = npu::address(summary);
  args.records = call.workspace(4 * args.rows * kSliceRecordWords * args.slices);
  args.moments = moments_for(with_entropy, row_temperature);
  args.with_entropy = with_entropy;
  const Chip chip = call.chip();
  const auto queue = [&](ScorePhase phase) {
    args.phase = phase;
    call.launch(aclrtlaunch_ragged_scores, cores_for_phase(chip, args), args);
  };
  if (takes_whole_rows(chip, args)) {
    queue(kSumAndMerge);
  } else {
    queue(kSumSlices);
    queue(kMergeSlices);
  }
  return {logprobs, entropy, summary};
}

Tensor token_logprobs_grad(const Tensor& logits, const Tensor& tokens, double temperature,
                           const OptionalTensor& row_temperature, const Tensor& summary,
                           const Tensor& grad_logprobs, const OptionalTensor& grad_entropy) {
  guards::score_gradient(logits, tokens, temperature, row_temperature, summary, grad_logprobs,
                         grad_entropy);
  npu::Call call("token_logprobs", logits);
  auto args = scored_rows<ScoreGradientLaunch>(call, logits, tokens, temperature, row_temperature);
  const Tensor out = call.empty(logits.sizes(), logits.scalar_type());
  if (args.rows == 0) return out;
  args.summary = call.dense(summary);
  args.grad_logprobs = call.dense(grad_logprobs);
  if (grad_entropy) args.grad_entropy = call.dense(*grad_entropy);
  args.out = npu::address(out);
  call.launch(aclrtlaunch_ragged_score_gradient, cores_for_slices(call.chip(), args), args);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("_token_logprobs", token_logprobs);
  m.impl("_token_logprobs_grad", token_logprobs_grad);
}

}  // namespace ascend_ragged::sampling
