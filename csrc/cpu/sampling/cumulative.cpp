// topp_sample on the CPU: two binary searches a row, through the strides.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/sampling.h"

namespace ascend_ragged::cpu::sampling {
namespace {

constexpr int64_t kRowsPerThread = 256;
// Each probe waits on memory, so several rows are searched in step.
constexpr int64_t kRowsSearchedInStep = 16;

// For each row, how many of [0, length) pass test(row, i), given that those come first.
template <typename Test>
void count_leading(int64_t rows, int32_t length, int32_t* counts, Test test) {
  std::fill_n(counts, rows, 0);
  for (; length > 1; length -= length / 2) {
    const int32_t half = length / 2;
    for (int64_t row = 0; row < rows; ++row)
      counts[row] += half * test(row, counts[row] + half - 1);
  }
  for (int64_t row = 0; row < rows; ++row) counts[row] += test(row, counts[row]);
}

template <typename T>
void search_rows(const Tensor& cum_probs, const Tensor& top_p, const Tensor& uniform,
                 int32_t* index, int32_t* range) {
  const T *sums = cum_probs.const_data_ptr<T>(), *p = top_p.const_data_ptr<T>();
  const float* u = uniform.const_data_ptr<float>();
  const int64_t vocabulary = cum_probs.size(1), u_stride = uniform.stride(0);
  const int64_t row_stride = cum_probs.stride(0), column_stride = cum_probs.stride(1);
  const int64_t p_stride = top_p.size(0) > 1 ? top_p.stride(0) : 0;
  parallel_ranges(cum_probs.size(0), kRowsPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kRowsSearchedInStep) {
      const int64_t rows = std::min(kRowsSearchedInStep, end - first);
      const auto sum = [&](int64_t row, int64_t i) -> float {
        return sums[(first + row) * row_stride + i * column_stride];
      };
      float limits[kRowsSearchedInStep];
      int32_t counts[kRowsSearchedInStep], last[kRowsSearchedInStep];
      for (int64_t row = 0; row < rows; ++row) limits[row] = p[(first + row) * p_stride];
      count_leading(rows, vocabulary, counts,
                    [&](int64_t row, int64_t i) { return sum(row, i) < limits[row]; });
      for (int64_t row = 0; row < rows; ++row) {
        range[first + row] = counts[row];
        last[row] = std::max(counts[row], 1) - 1;
        limits[row] = u[(first + row) * u_stride] * sum(row, last[row]);
      }
      count_leading(rows, vocabulary, counts,
                    [&](int64_t row, int64_t i) { return sum(row, i) <= limits[row]; });
      for (int64_t row = 0; row < rows; ++row)
        index[first + row] = std::min(counts[row], last[row]);
    }
  });
}

std::tuple<Tensor, Tensor> topp_sample(const Tensor& cum_probs, const Tensor& top_p,
                                       const Tensor& uniform) {
  guards::topp_sample(cum_probs, top_p, uniform);
  const int64_t rows = cum_probs.size(0);
  const Tensor index = allocate_output({rows, 1}, at::kInt);
  const Tensor range = allocate_output({rows}, at::kInt);
  constexpr decltype(&search_rows<float>) kSearches[kFloatTypeCount] = {
      search_rows<float>, search_rows<at::Half>, search_rows<at::BFloat16>, search_rows<double>};
  kSearches[float_type(cum_probs)](cum_probs, top_p, uniform, index.mutable_data_ptr<int32_t>(),
                                   range.mutable_data_ptr<int32_t>());
  return {index, range};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) { m.impl("_topp_sample", &topp_sample); }

}  // namespace ascend_ragged::cpu::sampling
