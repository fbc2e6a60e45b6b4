// Uniform numbers from Philox4x32-10, one for each row. The vector unit has no wide multiply.
#include "../common/memory.h"

namespace ascend_ragged::device {

__aicore__ inline float philox_uniform(uint64_t seed, uint64_t offset) {
  constexpr uint64_t kWord = 0xFFFFFFFF;
  uint64_t c0 = offset & kWord, c1 = offset >> 32, c2 = 0, c3 = 0;
  uint64_t k0 = seed & kWord, k1 = seed >> 32;
  for (int32_t round = 0; round < 10; ++round) {
    const uint64_t p0 = c0 * 0xD2511F53, p2 = c2 * 0xCD9E8D57;
    c0 = (p2 >> 32) ^ c1 ^ k0;
    c1 = p2 & kWord;
    c2 = (p0 >> 32) ^ c3 ^ k1;
    c3 = p0 & kWord;
    k0 = (k0 + 0x9E3779B9) & kWord;
    k1 = (k1 + 0xBB67AE85) & kWord;
  }
  return static_cast<float>(static_cast<int32_t>(c0 >> 8)) / 16777216.0f;
}

}  // namespace ascend_ragged::device

extern "C" __global__ __aicore__ void ragged_philox(GM_ADDR seeds, GM_ADDR offsets, GM_ADDR uniform,
                                                    int64_t count, int32_t batch) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged::device;
  TPipe pipe;
  const Ub<int32_t> seed_words = scratch<int32_t>(pipe, 2 * batch);
  const Ub<int32_t> offset_words = scratch<int32_t>(pipe, 2 * batch);
  const Ub<float> results = scratch<float>(pipe, batch);
  for (int64_t first = AscendC::GetBlockIdx() * batch; first < count;
       first += AscendC::GetBlockNum() * batch) {
    const int32_t rows = fitting(count - first, batch);
    load_for_scalar(seed_words, global<int32_t>(seeds)[2 * first], 2 * rows);
    load_for_scalar(offset_words, global<int32_t>(offsets)[2 * first], 2 * rows);
    for (int32_t i = 0; i < rows; ++i) {
      results.SetValue(i, philox_uniform(as<uint64_t>(seed_words).GetValue(i),
                                         as<uint64_t>(offset_words).GetValue(i)));
    }
    store_from_scalar(global<float>(uniform)[first], results, rows);
  }
}
