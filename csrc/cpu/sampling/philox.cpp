// Philox4x32-10 (Salmon et al., 2011), with the seed as key and the offset as the counter's low
// half. The number is the top 24 bits of the first word, over 2^24.
#include <torch/library.h>

#include <array>

#include "csrc/cpu/memory.h"
#include "csrc/ops/sampling.h"

namespace ascend_ragged::cpu {
namespace {

uint32_t low_word(uint64_t value) { return static_cast<uint32_t>(value); }
uint32_t high_word(uint64_t value) { return value >> 32; }

uint32_t first_word(uint64_t seed, uint64_t offset) {
  std::array<uint32_t, 4> counter = {low_word(offset), high_word(offset), 0, 0};
  uint32_t key0 = low_word(seed), key1 = high_word(seed);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const uint64_t product0 = uint64_t{0xD2511F53} * counter[0];
    const uint64_t product2 = uint64_t{0xCD9E8D57} * counter[2];
    counter = {high_word(product2) ^ counter[1] ^ key0, low_word(product2),
               high_word(product0) ^ counter[3] ^ key1, low_word(product0)};
  }
  return counter[0];
}

at::Tensor philox_uniform(const at::Tensor& seeds, const at::Tensor& offsets) {
  guard_philox_uniform(seeds, offsets);
  const at::Tensor dense_seeds = seeds.contiguous(), dense_offsets = offsets.contiguous();
  const int64_t* seed = dense_seeds.const_data_ptr<int64_t>();
  const int64_t* offset = dense_offsets.const_data_ptr<int64_t>();
  at::Tensor out = allocate_output(seeds.sizes(), at::kFloat);
  float* uniform = out.mutable_data_ptr<float>();
  for (int64_t i = 0, count = out.numel(); i < count; ++i) {
    uniform[i] = (first_word(seed[i], offset[i]) >> 8) * 0x1p-24f;
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) { m.impl("_philox_uniform", &philox_uniform); }

}  // namespace ascend_ragged::cpu
