// filter_logits and sample on the CPU. A row belongs to one thread, so results never depend on how
// many there are.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/memory.h"
#include "csrc/cpu/simd/sampling/kernels.h"
#include "csrc/cpu/tensors.h"
#include "csrc/cpu/threads.h"
#include "csrc/ops/sampling.h"

namespace ascend_ragged::cpu {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

constexpr int64_t kLogitsPerThread = 32768;
// What a row costs beyond its length, in logits.
constexpr int64_t kRowOverhead = 512;

// A setting's value in each row.
template <typename T>
class Column {
 public:
  Column(T number, const OptionalTensor& per_row) : number_(number) {
    if (!per_row) return;
    tensor_ = per_row->to(c10::CppTypeToScalarType<T>::value);
    values_ = tensor_.const_data_ptr<T>();
    stride_ = tensor_.stride(0);
  }

  T operator[](int64_t row) const { return values_ ? values_[row * stride_] : number_; }

 private:
  T number_;
  at::Tensor tensor_;
  const T* values_ = nullptr;
  int64_t stride_ = 0;
};

void for_each_row(const at::Tensor& logits, const SamplingSettings& s,
                  c10::function_ref<void(int64_t, const LogitRow&)> body) {
  const int64_t rows = logits.size(0), vocabulary = logits.size(1);
  if (rows == 0) return;
  const Column<float> temperature(s.temperature, s.row_temperature), top_p(s.top_p, s.row_top_p),
      min_p(s.min_p, s.row_min_p);
  const Column<int64_t> top_k(s.top_k, s.row_top_k);
  const Matrix matrix = matrix_of(logits);
  const int64_t element_bytes = logits.element_size();
  const int64_t room = (vocabulary / kLogitListPadding + 2) * kLogitListPadding;
  const int64_t grain = std::max<int64_t>(kLogitsPerThread / (vocabulary + kRowOverhead), 1);
  parallel_ranges(rows, grain, [&](int64_t begin, int64_t end) {
    const Scratch<char> scratch(kLogitLists * room * std::max<int64_t>(element_bytes, 4));
    for (int64_t row = begin; row < end; ++row) {
      const char* from =
          static_cast<const char*>(matrix.data) + row * matrix.row_stride * element_bytes;
      const RowSettings settings{temperature[row], top_k[row], top_p[row], min_p[row]};
      body(row, {from, matrix.column_stride, vocabulary, settings, scratch.data(), room});
    }
  });
}

at::Tensor filter_logits(const at::Tensor& logits, double temperature, int64_t top_k, double top_p,
                         double min_p, const OptionalTensor& row_temperature,
                         const OptionalTensor& row_top_k, const OptionalTensor& row_top_p,
                         const OptionalTensor& row_min_p) {
  const SamplingSettings settings{temperature,     top_k,     top_p,     min_p,
                                  row_temperature, row_top_k, row_top_p, row_min_p};
  guard_logits("filter_logits", logits, nullptr, settings);
  at::Tensor out = allocate_output(logits.sizes(), logits.scalar_type());
  char* const to = static_cast<char*>(out.mutable_data_ptr());
  const int64_t row_bytes = logits.size(1) * logits.element_size();
  const auto kernel = sampling_kernels().filter[float_type(logits)];
  for_each_row(logits, settings,
               [&](int64_t i, const LogitRow& row) { kernel(row, to + i * row_bytes); });
  return out;
}

at::Tensor sample(const at::Tensor& logits, const at::Tensor& uniform, double temperature,
                  int64_t top_k, double top_p, double min_p, const OptionalTensor& row_temperature,
                  const OptionalTensor& row_top_k, const OptionalTensor& row_top_p,
                  const OptionalTensor& row_min_p) {
  const SamplingSettings settings{temperature,     top_k,     top_p,     min_p,
                                  row_temperature, row_top_k, row_top_p, row_min_p};
  guard_logits("sample", logits, &uniform, settings);
  at::Tensor out = allocate_output({logits.size(0)}, at::kLong);
  int64_t* const tokens = out.mutable_data_ptr<int64_t>();
  const Column<float> u(0, uniform);
  const auto kernel = sampling_kernels().sample[float_type(logits)];
  for_each_row(logits, settings,
               [&](int64_t i, const LogitRow& row) { tokens[i] = kernel(row, u[i]); });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) {
  m.impl("filter_logits", &filter_logits);
  m.impl("_sample", &sample);
}

}  // namespace ascend_ragged::cpu
