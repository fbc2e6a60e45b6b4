// The operators on raw logits, on the CPU. A row belongs to one thread, so results never depend on
// how many there are.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/cpu/sampling/simd/kernels.h"
#include "csrc/guards/sampling.h"

namespace ascend_ragged::cpu::sampling {
namespace {

constexpr int64_t kLogitsPerThread = 32768;
// What a row costs beyond its length, in logits.
constexpr int64_t kRowOverhead = 512;

// A setting's value in each row.
template <typename T>
class Column {
 public:
  template <typename Number>
  explicit Column(const Setting<Number>& setting) : number_(setting.number) {
    if (!setting.per_row) return;
    tensor_ = setting.per_row->to(c10::CppTypeToScalarType<T>::value);
    values_ = tensor_.const_data_ptr<T>();
    stride_ = tensor_.stride(0);
  }

  T operator[](int64_t row) const { return values_ ? values_[row * stride_] : number_; }

 private:
  T number_;
  Tensor tensor_;
  const T* values_ = nullptr;
  int64_t stride_ = 0;
};

void for_each_row(const Tensor& logits, const SamplingSettings& s,
                  c10::function_ref<void(int64_t, const LogitRow&)> body) {
  const int64_t rows = logits.size(0), vocabulary = logits.size(1);
  if (rows == 0) return;
  const Column<float> temperature(s.temperature), top_p(s.top_p), min_p(s.min_p);
  const Column<int64_t> top_k(s.top_k);
  const Matrix matrix = matrix_of(logits);
  const int64_t element_bytes = logits.element_size();
  const int64_t room = (vocabulary / kLogitListPadding + 2) * kLogitListPadding;
  const int64_t grain = std::max<int64_t>(kLogitsPerThread / (vocabulary + kRowOverhead), 1);
  parallel_ranges(rows, grain, [&](int64_t begin, int64_t end) {
    const Scratch<char> scratch(kLogitLists * room * std::max<int64_t>(element_bytes, 4));
    for (int64_t row = begin; row < end; ++row) {
      const char* from =
          static_cast<const char*>(matrix.data) + row * matrix.row_stride * element_bytes;
      const RowSettings settings{temperature[row], top_k[row],  top_p[row],   min_p[row],
                                 s.min_tokens,     s.keep_ties, s.min_p_first};
      body(row, {from, matrix.column_stride, vocabulary, settings, scratch.data(), room});
    }
  });
}

template <bool divides>
Tensor filter_logits(const SamplingSettings& settings, const Tensor& logits) {
  guards::logits(logits, nullptr, settings);
  Tensor out = allocate_output(logits.sizes(), logits.scalar_type());
  char* const to = static_cast<char*>(out.mutable_data_ptr());
  const int64_t row_bytes = logits.size(1) * logits.element_size();
  const auto kernel = kernels().filter[float_type(logits)];
  for_each_row(logits, settings, [&](int64_t i, const LogitRow& row) {
    // float64 logits are divided by the number as it was given, not by its float32 form.
    const float own = row.settings.temperature;
    const double temperature = settings.temperature.per_row ? own : settings.temperature.number;
    kernel(row, divides && own > 0 ? temperature : 1, to + i * row_bytes);
  });
  return out;
}

// `logprobs` may be null, and otherwise describes the first row.
Tensor draw(const SamplingSettings& settings, const Tensor& logits, const Tensor& uniform,
            const Logprobs* logprobs) {
  Tensor out = allocate_output({logits.size(0)}, at::kLong);
  int64_t* const tokens = out.mutable_data_ptr<int64_t>();
  const Column<float> u(Setting<float>{0, uniform});
  const auto kernel = kernels().sample[float_type(logits)];
  for_each_row(logits, settings, [&](int64_t i, const LogitRow& row) {
    if (!logprobs) return void(tokens[i] = kernel(row, u[i], nullptr));
    const auto [top_n, raw, drawn, top_tokens, top] = *logprobs;
    const Logprobs own{top_n, raw, drawn + i, top_tokens + i * top_n, top + i * top_n};
    tokens[i] = kernel(row, u[i], &own);
  });
  return out;
}

Tensor sample(const SamplingSettings& settings, const Tensor& logits, const Tensor& uniform) {
  guards::logits(logits, &uniform, settings);
  return draw(settings, logits, uniform, nullptr);
}

std::tuple<Tensor, Tensor, Tensor, Tensor> sample_with_logprobs(const SamplingSettings& settings,
                                                                const Tensor& logits,
                                                                const Tensor& uniform,
                                                                int64_t top_n, bool raw) {
  guards::logits(logits, &uniform, settings);
  guards::top_tokens(top_n);
  const int64_t rows = logits.size(0);
  const Tensor drawn = allocate_output({rows}, at::kFloat);
  const Tensor top_tokens = allocate_output({rows, top_n}, at::kLong);
  const Tensor top = allocate_output({rows, top_n}, at::kFloat);
  const Logprobs logprobs{top_n, raw, drawn.mutable_data_ptr<float>(),
                          top_tokens.mutable_data_ptr<int64_t>(), top.mutable_data_ptr<float>()};
  return {draw(settings, logits, uniform, &logprobs), drawn, top_tokens, top};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("filter_logits", WithSettings<filter_logits<false>>::call);
  m.impl("_filter_and_divide", WithSettings<filter_logits<true>>::call);
  m.impl("_sample", WithSettings<sample>::call);
  m.impl("_sample_with_logprobs", WithSettings<sample_with_logprobs>::call);
}

}  // namespace ascend_ragged::cpu::sampling
