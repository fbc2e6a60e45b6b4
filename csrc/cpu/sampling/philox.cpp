// Uniform numbers that depend on a seed and an offset alone; see sampling/philox.py.
#include <ATen/core/PhiloxRNGEngine.h>
#include <torch/library.h>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/guards/sampling.h"

namespace ascend_ragged::cpu::sampling {
namespace {

Tensor philox_uniform(const Tensor& seeds, const Tensor& offsets) {
  guards::philox(seeds, offsets);
  const Tensor dense_seeds = seeds.contiguous(), dense_offsets = offsets.contiguous();
  const int64_t* seed = dense_seeds.const_data_ptr<int64_t>();
  const int64_t* offset = dense_offsets.const_data_ptr<int64_t>();
  Tensor out = allocate_output(seeds.sizes(), at::kFloat);
  float* uniform = out.mutable_data_ptr<float>();
  for (int64_t i = 0, count = out.numel(); i < count; ++i) {
    uniform[i] = (at::Philox4_32(seed[i], 0, offset[i])() >> 8) * 0x1p-24f;
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) { m.impl("_philox_uniform", &philox_uniform); }

}  // namespace ascend_ragged::cpu::sampling
