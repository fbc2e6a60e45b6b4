// The log-probabilities and entropy of given tokens on the CPU, and their gradient. Threads share
// out slices, and a row's slices are merged in order, so results never depend on the threads.
#include "csrc/cpu/sampling/simd/scores.h"

#include <torch/library.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/scores.h"

namespace ascend_ragged::cpu::sampling {
namespace {

constexpr int64_t kIgnoredToken = -100;
constexpr int64_t kSliceOverhead = 256;  // What a slice costs beyond its length, in logits.
constexpr int64_t kRowsPerThread = 256;

// Logits of any strides, as rows of slices.
class Rows {
 public:
  Rows(const Tensor& logits, double temperature, const OptionalTensor& row_temperature)
      : vocabulary(logits.size(-1)),
        count(logits.numel() / vocabulary),
        slices((vocabulary + kScoreSlice - 1) / kScoreSlice),
        sizes_(rows_of(logits)),
        strides_(logits.strides()),
        data_(static_cast<const char*>(logits.const_data_ptr())),
        element_bytes_(logits.element_size()),
        temperature_(temperature),
        per_row_(row_temperature ? contiguous(row_temperature->to(at::kFloat)) : Tensor()),
        temperatures_(row_temperature ? per_row_.const_data_ptr<float>() : nullptr) {}

  bool has(int64_t token) const { return token >= 0 && token < vocabulary; }
  float temperature(int64_t row) const { return temperatures_ ? temperatures_[row] : temperature_; }

  const void* address(int64_t row, int64_t token) const {
    int64_t offset = token * strides_.back();
    for (int64_t dim = sizes_.size(); dim-- > 0; row /= sizes_[dim]) {
      offset += row % sizes_[dim] * strides_[dim];
    }
    return data_ + offset * element_bytes_;
  }

  // Calls body(row, the id of the first logit, slice) on all threads.
  template <typename Body>
  void for_each_slice(Body body) const {
    const int64_t cost = std::min(vocabulary, kScoreSlice) + kSliceOverhead;
    parallel_ranges(count * slices, 2 * kGrainElements / cost, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t row = item / slices, first = item % slices * kScoreSlice;
        const int64_t length = std::min(kScoreSlice, vocabulary - first);
        body(row, first,
             LogitSlice{address(row, first), strides_.back(), length, temperature(row)});
      }
    });
  }

  const int64_t vocabulary, count, slices;

 private:
  at::IntArrayRef sizes_, strides_;
  const char* data_;
  int64_t element_bytes_;
  float temperature_;
  Tensor per_row_;
  const float* temperatures_;
};

struct Summary {
  double best, log_total, entropy, variance;
};
static_assert(sizeof(Summary) == kSummaryFields * sizeof(double));

double distance(double logit, double best, double temperature) {
  return (logit / 2 - best / 2) / temperature * 2;
}

Summary merge(const SliceSums* slices, int64_t count, float temperature, int moments) {
  double best = slices[0].best, total = 0, first = 0, second = 0;
  for (int64_t i = 1; i < count; ++i) best = std::max(best, slices[i].best);
  for (int64_t i = 0; i < count; ++i) {
    const double d = std::max(distance(slices[i].best, best, temperature), -2000.0);
    const double weight = std::exp(d), *sums = slices[i].sums;
    total += weight * sums[0];
    first += weight * (sums[1] + d * sums[0]);
    second += weight * (sums[2] + d * (2 * sums[1] + d * sums[0]));
  }
  if (!(total > 0)) return {NAN, NAN, NAN, NAN};
  const double log_total = std::log(total), mean = first / total;
  return {best, log_total, moments > 0 ? log_total - mean : 0,
          moments > 1 ? second / total - mean * mean : 0};
}

std::tuple<Tensor, Tensor, Tensor> token_logprobs(const Tensor& logits, const Tensor& tokens,
                                                  double temperature,
                                                  const OptionalTensor& row_temperature,
                                                  bool with_entropy) {
  guards::scores(logits, tokens, temperature, row_temperature);
  const Tensor logprobs = allocate_output(tokens.sizes(), at::kFloat);
  const Tensor entropy = allocate_output(tokens.sizes(), at::kFloat);
  const Tensor summary = allocate_output(summary_shape(logits), at::kDouble);
  const Rows rows(logits, temperature, row_temperature);
  const Tensor dense_tokens = contiguous(tokens);
  const Integers ids = integers_of(dense_tokens);
  for (int64_t row = 0; row < rows.count; ++row) {
    if (integer_at(ids, row) == kIgnoredToken) continue;
    REQUIRE(rows.has(integer_at(ids, row)));
    REQUIRE(rows.temperature(row) >= FLT_MIN && rows.temperature(row) <= FLT_MAX);
  }

  const int moments = moments_for(with_entropy, row_temperature);
  const auto sum = score_kernels().sum[float_type(logits)];
  const Scratch<SliceSums> sums(rows.count * rows.slices);
  rows.for_each_slice([&](int64_t row, int64_t first, const LogitSlice& slice) {
    if (integer_at(ids, row) == kIgnoredToken) return;
    sums.data()[row * rows.slices + first / kScoreSlice] = sum(slice, moments > 0);
  });

  const auto read = score_kernels().read[float_type(logits)];
  Summary* const summaries = static_cast<Summary*>(summary.mutable_data_ptr());
  float* const scores = logprobs.mutable_data_ptr<float>();
  float* const entropies = entropy.mutable_data_ptr<float>();
  parallel_ranges(rows.count, kRowsPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      Summary& own = summaries[row] = {};
      scores[row] = 0;
      if (const int64_t token = integer_at(ids, row); token != kIgnoredToken) {
        const float divisor = rows.temperature(row);
        own = merge(sums.data() + row * rows.slices, rows.slices, divisor, moments);
        scores[row] = distance(read(rows.address(row, token)), own.best, divisor) - own.log_total;
      }
      entropies[row] = with_entropy ? own.entropy : 0;
    }
  });
  return {logprobs, entropy, summary.to(arithmetic_type(logits))};
}

Tensor token_logprobs_grad(const Tensor& logits, const Tensor& tokens, double temperature,
                           const OptionalTensor& row_temperature, const Tensor& summary,
                           const Tensor& grad_logprobs, const OptionalTensor& grad_entropy) {
  guards::score_gradient(logits, tokens, temperature, row_temperature, summary, grad_logprobs,
                         grad_entropy);
  const Tensor out = allocate_output(logits.sizes(), logits.scalar_type());
  const Rows rows(logits, temperature, row_temperature);
  const Tensor dense[] = {contiguous(tokens), contiguous(summary.to(at::kDouble)),
                          contiguous(grad_logprobs),
                          grad_entropy ? contiguous(*grad_entropy) : Tensor()};
  const Integers all_ids = integers_of(dense[0]);
  const Summary* const summaries = static_cast<const Summary*>(dense[1].const_data_ptr());
  const float* const token_grads = dense[2].const_data_ptr<float>();
  const float* const entropy_grads = grad_entropy ? dense[3].const_data_ptr<float>() : nullptr;
  char* const gradient = static_cast<char*>(out.mutable_data_ptr());
  const int64_t listed = tokens.size(-1), element_bytes = logits.element_size();
  const auto differentiate = score_kernels().differentiate[float_type(logits)];

  rows.for_each_slice([&](int64_t row, int64_t first, const LogitSlice& slice) {
    const auto of_row = [&](const auto* ids) -> const void* { return ids + row * listed; };
    const Integers ids{with_type(all_ids, of_row), all_ids.is_64_bit};
    const float* const grads = token_grads + row * listed;
    const double slope = entropy_grads ? -entropy_grads[row] : 0;
    bool has_gradient = slope != 0;
    double constant = slope * summaries[row].entropy;
    for (int64_t k = 0; k < listed; ++k) {
      if (!rows.has(integer_at(ids, k))) continue;
      constant -= grads[k];
      has_gradient |= grads[k] != 0;
    }
    void* const to = gradient + (row * rows.vocabulary + first) * element_bytes;
    if (!has_gradient || !rows.has(integer_at(ids, 0))) {
      return void(std::memset(to, 0, slice.length * element_bytes));
    }
    const Summary& own = summaries[row];
    differentiate(slice, {own.best, own.log_total, constant, slope, ids, grads, listed, first}, to);
  });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("_token_logprobs", &token_logprobs);
  m.impl("_token_logprobs_grad", &token_logprobs_grad);
}

}  // namespace ascend_ragged::cpu::sampling
