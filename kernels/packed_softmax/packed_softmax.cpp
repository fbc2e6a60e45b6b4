// The softmax over packed `[heads, L, L]` blocks, and its gradient.
#include "pipeline.h"

namespace ascend_ragged::packed_softmax {

static __aicore__ inline void run(const Launch& args) {
  const Settings settings = {args};
  TPipe pipe;
  Sequences blocks(pipe, args);
  Pipeline pipeline(pipe, settings, Buffers(args));
  TileCutter cutter(pipe, settings, blocks);
  if (blocks.find_share(AscendC::GetBlockIdx(), AscendC::GetBlockNum(), args.tallies)) {
    pipeline.run(cutter);
  } else {
    const Share share = own_share(args.elements);
    pipeline.write_nans(share.begin, share.end);
  }
}

}  // namespace ascend_ragged::packed_softmax

extern "C" __global__ __aicore__ void ragged_packed_softmax(
    RAGGED_PARAMETERS(RAGGED_PACKED_SOFTMAX)) {
  RAGGED_RUN(packed_softmax::Launch, RAGGED_PACKED_SOFTMAX);
}
