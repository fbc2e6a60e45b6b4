// Uniform numbers from Philox4x32-10, one for each row. The vector unit has no wide multiply.
#include "../common/memory.h"
#include "launch.h"

namespace ascend_ragged::sampling {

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

static __aicore__ inline void run(const PhiloxLaunch& args) {
  TPipe pipe;
  const Ub<int32_t> seed_words = scratch<int32_t>(pipe, 2 * args.batch);
  const Ub<int32_t> offset_words = scratch<int32_t>(pipe, 2 * args.batch);
  const Ub<float> results = scratch<float>(pipe, args.batch);
  for (int64_t first = AscendC::GetBlockIdx() * args.batch; first < args.rows;
       first += AscendC::GetBlockNum() * args.batch) {
    const int32_t rows = fitting(args.rows - first, args.batch);
    load_for_scalar(seed_words, global<int32_t>(args.seeds)[2 * first], 2 * rows);
    load_for_scalar(offset_words, global<int32_t>(args.offsets)[2 * first], 2 * rows);
    for (int32_t i = 0; i < rows; ++i) {
      results.SetValue(i, philox_uniform(as<uint64_t>(seed_words).GetValue(i),
                                         as<uint64_t>(offset_words).GetValue(i)));
    }
    store_from_scalar(global<float>(args.uniform)[first], results, rows);
  }
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_philox(RAGGED_PARAMETERS(RAGGED_PHILOX)) {
  RAGGED_RUN(sampling::PhiloxLaunch, RAGGED_PHILOX);
}
