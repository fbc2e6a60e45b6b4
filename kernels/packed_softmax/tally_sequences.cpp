// Checks the running sums of very many sequences, a stretch on each core.
#include "sequences.h"

namespace ascend_ragged::packed_softmax {

static __aicore__ inline void run(const Launch& args) {
  TPipe pipe;
  Sequences blocks(pipe, args);
  blocks.tally(pipe, args.tallies, AscendC::GetBlockIdx());
}

}  // namespace ascend_ragged::packed_softmax

extern "C" __global__ __aicore__ void ragged_tally_sequences(
    RAGGED_PARAMETERS(RAGGED_PACKED_SOFTMAX)) {
  RAGGED_RUN(packed_softmax::Launch, RAGGED_PACKED_SOFTMAX);
}
