// The sampling operators on an NPU.
#include "aclrtlaunch_ragged_logits.h"
#include "aclrtlaunch_ragged_philox.h"
#include "aclrtlaunch_ragged_topp_sample.h"
#include "csrc/guards/sampling.h"
#include "csrc/npu/runtime/launch.h"
#include "kernels/sampling/tiling.h"

namespace ascend_ragged::sampling {
namespace {

void queue_phases(const npu::Call& call, LogitsLaunch args) {
  const bool draws = args.uniform != nullptr;
  const bool greedy =
      (!args.row_temperature && args.temperature == 0) ||
      (!args.row_top_k && args.top_k == 1 && args.min_tokens == 1 && !args.keep_ties);
  const bool may_search = args.row_top_k || args.row_top_p || args.top_k > 0 || args.top_p < 1;
  const bool may_filter = may_search || args.row_min_p || args.min_p > 0;
  const bool all_short =
      !args.row_top_k && args.top_k > 0 &&
      is_short(std::max<int64_t>(args.top_k, args.min_tokens), args.keep_ties, args.slices);
  const auto is_needed = [&](Phase phase) {
    if (phase == kHistogram || phase == kCollect) return may_search && !greedy && !all_short;
    if (phase == kSelect) return may_filter && !greedy && !(all_short && draws);
    if (phase != kTally) return true;
    return greedy || args.row_temperature || (draws ? !all_short || args.raw : may_filter);
  };
  const Chip chip = call.chip();
  const auto queue = [&](Phase first, Phase last, bool by_row) {
    args.phase = first;
    args.last_phase = last;
    args.by_row = by_row;
    call.launch(aclrtlaunch_ragged_logits, cores_for_phase(chip, args), args);
  };
  if (args.slices == 1) return queue(kWholeRow, kWholeRow, true);

  std::vector<Phase> phases;
  int64_t all_slice_ns = 0;
  for (const Phase phase : {kExtent, kHistogram, kCollect, kSelect, kTally, kFinish}) {
    if (!is_needed(phase)) continue;
    phases.push_back(phase);
    if (!is_per_row(phase, draws)) all_slice_ns += slice_ns(phase);
  }
  if (suits_one_launch(chip, args, phases.size(), all_slice_ns))
    return queue(kExtent, kFinish, true);
  for (const Phase phase : phases) queue(phase, phase, is_per_row(phase, draws));
}

struct Logprobs {
  Tensor drawn, top_tokens, top;
  bool raw;
};

// Filters, or with `uniform` samples. The arguments have passed their guards.
Tensor run(const SamplingSettings& s, const Tensor& logits, const Tensor* uniform,
           const Logprobs* logprobs = nullptr, bool divides = false) {
  REQUIRE(logits.size(1) <= kMaxVocabulary);
  npu::Call call(uniform ? "sample" : "filter_logits", logits);
  const int64_t rows = logits.size(0);
  LogitsLaunch args{.rows = rows,
                    .vocabulary = logits.size(1),
                    .top_k = s.top_k.number,
                    .type = npu::float_type(logits.scalar_type())};
  const Tensor out =
      uniform ? call.empty({rows}, at::kLong) : call.empty(logits.sizes(), logits.scalar_type());
  if (rows == 0) return out;

  args.temperature = s.temperature.number;
  args.top_p = s.top_p.number;
  args.min_p = s.min_p.number;
  args.min_tokens = std::min(s.min_tokens, args.vocabulary);
  args.keep_ties = s.keep_ties;
  args.min_p_first = s.min_p_first;
  args.divides = divides;
  args.top_k_bytes = s.top_k.per_row ? s.top_k.per_row->element_size() : 0;
  args.top_n = logprobs ? logprobs->top.size(1) : 0;
  const int64_t batch = plan(args);
  args.workspace = call.workspace(4 * batch * args.row_words);
  for (int64_t first = 0; first < rows; first += batch) {
    args.rows = std::min(batch, rows - first);
    const auto rows_of = [&](const Tensor& tensor) {
      return call.dense(tensor.narrow(0, first, args.rows));
    };
    const auto floats_of = [&](const Setting<double>& setting) {
      return setting.per_row ? rows_of(setting.per_row->to(at::kFloat)) : nullptr;
    };
    args.logits = rows_of(logits);
    const auto results_in = [&](const Tensor& result) {
      return static_cast<char*>(npu::address(result)) + first * (result.nbytes() / rows);
    };
    args.out = results_in(out);
    if (logprobs) {
      args.logprobs = results_in(logprobs->drawn);
      args.top_tokens = results_in(logprobs->top_tokens);
      args.top_logprobs = results_in(logprobs->top);
      args.raw = logprobs->raw;
    }
    args.uniform = uniform ? rows_of(*uniform) : nullptr;
    args.row_temperature = floats_of(s.temperature);
    args.row_top_k = s.top_k.per_row ? rows_of(*s.top_k.per_row) : nullptr;
    args.row_top_p = floats_of(s.top_p);
    args.row_min_p = floats_of(s.min_p);
    queue_phases(call, args);
  }
  return out;
}

template <bool divides>
Tensor filter_logits(const SamplingSettings& settings, const Tensor& logits) {
  guards::logits(logits, nullptr, settings);
  return run(settings, logits, nullptr, nullptr, divides);
}

Tensor sample(const SamplingSettings& settings, const Tensor& logits, const Tensor& uniform) {
  guards::logits(logits, &uniform, settings);
  return run(settings, logits, &uniform);
}

std::tuple<Tensor, Tensor, Tensor, Tensor> sample_with_logprobs(const SamplingSettings& settings,
                                                                const Tensor& logits,
                                                                const Tensor& uniform,
                                                                int64_t top_n, bool raw) {
  guards::logits(logits, &uniform, settings);
  guards::top_tokens(top_n);
  const npu::Call call("sample_with_logprobs", logits);
  const int64_t rows = logits.size(0);
  const Logprobs logprobs{call.empty({rows}, at::kFloat), call.empty({rows, top_n}, at::kLong),
                          call.empty({rows, top_n}, at::kFloat), raw};
  return {run(settings, logits, &uniform, &logprobs), logprobs.drawn, logprobs.top_tokens,
          logprobs.top};
}

std::tuple<Tensor, Tensor> topp_sample(const Tensor& sums, const Tensor& top_p,
                                       const Tensor& uniform) {
  guards::topp_sample(sums, top_p, uniform);
  npu::Call call("topp_sample", sums);
  const int64_t rows = sums.size(0);
  const Tensor index = call.empty({rows, 1}, at::kInt), range = call.empty({rows}, at::kInt);
  ToppLaunch args{.cum_probs = call.dense(sums),
                  .top_p = call.dense(top_p),
                  .uniform = call.dense(uniform),
                  .select_index = npu::address(index),
                  .select_range = npu::address(range),
                  .rows = rows,
                  .vocabulary = sums.size(1),
                  .top_p_stride = top_p.size(0) > 1,
                  .type = npu::float_type(sums.scalar_type())};
  const int64_t cores = rows > 0 ? plan_batches(call.chip(), args, 1) : 0;
  call.launch(aclrtlaunch_ragged_topp_sample, cores, args);
  return {index, range};
}

Tensor philox_uniform(const Tensor& seeds, const Tensor& offsets) {
  guards::philox(seeds, offsets);
  npu::Call call("sample", seeds);
  const Tensor uniform = call.empty(seeds.sizes(), at::kFloat);
  if (uniform.numel() == 0) return uniform;
  PhiloxLaunch args{.seeds = call.dense(seeds),
                    .offsets = call.dense(offsets),
                    .uniform = npu::address(uniform),
                    .rows = uniform.numel()};
  const int64_t cores = plan_batches(call.chip(), args);
  call.launch(aclrtlaunch_ragged_philox, cores, args);
  return uniform;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("filter_logits", WithSettings<filter_logits<false>>::call);
  m.impl("_filter_and_divide", WithSettings<filter_logits<true>>::call);
  m.impl("_sample", WithSettings<sample>::call);
  m.impl("_sample_with_logprobs", WithSettings<sample_with_logprobs>::call);
  m.impl("_topp_sample", topp_sample);
  m.impl("_philox_uniform", philox_uniform);
}

}  // namespace ascend_ragged::sampling
