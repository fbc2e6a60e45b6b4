// The softmax over packed `[heads, L, L]` blocks, and its gradient.
#include "pipeline.h"

// `sums` holds `sequences + 1` running sums of `sum_bytes` each. `second` is read for the gradient
// only. `tallies` is what ragged_tally_sequences left, unless `tally_share` is 0. The parameters
// from `float_type` to `scale` are those of Settings. With `listed`, the last parameters hold the
// lengths, and `sums` is not read.
extern "C" __global__ __aicore__ void ragged_packed_softmax(
    GM_ADDR first, GM_ADDR second, GM_ADDR out, GM_ADDR sums, GM_ADDR tallies, int64_t elements,
    int64_t sequences, int64_t heads, int64_t tally_share, int32_t sum_bytes, int32_t float_type,
    int32_t tile, int32_t gradient, int32_t causal, int32_t batches_short_rows, float prescale,
    float scale, int32_t listed, int64_t list0, int64_t list1, int64_t list2, int64_t list3,
    int64_t list4, int64_t list5, int64_t list6, int64_t list7) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  const Settings settings = {static_cast<FloatType>(float_type),
                             tile,
                             gradient != 0,
                             causal != 0,
                             batches_short_rows != 0,
                             prescale,
                             scale};
  const int64_t core = AscendC::GetBlockIdx(), cores = AscendC::GetBlockNum();
  TPipe pipe;
  Sequences blocks(pipe, Integers(sums, sum_bytes), sequences, heads, elements, tally_share);
  const int64_t list[packed_softmax::kListWords] = {list0, list1, list2, list3,
                                                    list4, list5, list6, list7};
  if (listed) blocks.use_list(list);
  Pipeline pipeline(pipe, settings, first, second, out);
  TileCutter cutter(pipe, settings, blocks);
  if (blocks.find_share(core, cores, tallies)) {
    pipeline.run(cutter);
  } else {
    const int64_t share = ceil_div(elements, cores);
    pipeline.write_nans(core * share, smaller((core + 1) * share, elements));
  }
}
