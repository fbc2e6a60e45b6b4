// Checks the running sums of very many sequences, a stretch on each core.
#include "sequences.h"

extern "C" __global__ __aicore__ void ragged_tally_sequences(GM_ADDR sums, GM_ADDR tallies,
                                                             int64_t elements, int64_t sequences,
                                                             int64_t heads, int64_t tally_share,
                                                             int32_t sum_bytes) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged::device;
  TPipe pipe;
  Sequences blocks(pipe, Integers(sums, sum_bytes), sequences, heads, elements, tally_share);
  blocks.tally(pipe, tallies, AscendC::GetBlockIdx());
}
