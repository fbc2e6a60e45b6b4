// Index arithmetic that repeat and its gradient share.
#pragma once

#include "../common/vector.h"

namespace ascend_ragged::device {

// Exact for dividends below 2^20. A2 has no integer division of vectors.
__aicore__ inline void quotients(const Ub<int32_t>& to, const Ub<int32_t>& dividends,
                                 int32_t divisor, int32_t count) {
  const Ub<float> real = as<float>(to);
  vec::cast(real, dividends, AscendC::RoundMode::CAST_NONE, count);
  vec::add(real, real, 0.5f, count);
  vec::mul(real, real, 1.0f / static_cast<float>(divisor), count);
  vec::cast(to, real, AscendC::RoundMode::CAST_FLOOR, count);
}

struct TileRange {
  int64_t begin, end;
};

// This core's even share of the tiles.
__aicore__ inline TileRange own_tiles(int64_t tiles) {
  const int64_t cores = AscendC::GetBlockNum(), core = AscendC::GetBlockIdx();
  const int64_t each = tiles / cores, extra = tiles % cores;
  const int64_t begin = core * each + smaller(core, extra);
  return {begin, begin + each + (core < extra ? 1 : 0)};
}

}  // namespace ascend_ragged::device
