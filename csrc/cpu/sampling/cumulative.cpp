// topp_sample on the CPU.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/cpu/sampling/simd/kernels.h"
#include "csrc/guards/sampling.h"

namespace ascend_ragged::cpu::sampling {
namespace {

std::tuple<Tensor, Tensor> topp_sample(const Tensor& cum_probs, const Tensor& top_p,
                                       const Tensor& uniform) {
  guards::topp_sample(cum_probs, top_p, uniform);
  const int64_t rows = cum_probs.size(0);
  const Tensor index = allocate_output({rows, 1}, at::kInt);
  const Tensor range = allocate_output({rows}, at::kInt);
  const Tensor sums = cum_probs.contiguous(), p = top_p.to(at::kFloat).expand({rows, 1});
  const float *ps = p.const_data_ptr<float>(), *us = uniform.const_data_ptr<float>();
  const int64_t length = sums.size(1), row_bytes = length * sums.element_size();
  const auto* from = static_cast<const char*>(sums.const_data_ptr());
  int32_t *indices = index.mutable_data_ptr<int32_t>(), *ranges = range.mutable_data_ptr<int32_t>();
  const auto kernel = kernels().count_sums[float_type(sums)];
  const int64_t row_cost =
      length / 16 + 256;  // In entries: a few percent of them, and the searches.
  parallel_ranges(rows, 4 * kGrainElements / row_cost + 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const SumCounts counts =
          kernel(from + i * row_bytes, length, ps[i * p.stride(0)], us[i * uniform.stride(0)]);
      indices[i] = counts.index;
      ranges[i] = counts.range;
    }
  });
  const bool no_row_falls = std::find(ranges, ranges + rows, -1) == ranges + rows;
  REQUIRE(no_row_falls);
  return {index, range};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) { m.impl("_topp_sample", &topp_sample); }

}  // namespace ascend_ragged::cpu::sampling
