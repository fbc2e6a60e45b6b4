// Index arithmetic that repeat and its gradient share.
#pragma once

#include "../common/vector.h"

namespace ascend_ragged::device {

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
