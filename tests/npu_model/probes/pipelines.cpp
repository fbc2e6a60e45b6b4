// Correct kernels that use queues, several cores, atomics and the scalar cache.
#include "bench.h"

// Doubles x in double-buffered tiles. Cores meet at addresses that are not block-aligned.
extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR y, int64_t count, int64_t tile) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, 2, tile * 4);
  pipe.InitBuffer(out, 2, tile * 4);
  for (int64_t at = GetBlockIdx() * tile; at < count; at += GetBlockNum() * tile) {
    const uint32_t length = count - at < tile ? count - at : tile;
    const DataCopyExtParams burst(1, length * 4, 0, 0, 0);
    auto a = in.AllocTensor<float>();
    DataCopyPad(a, global<float>(x)[at], burst, {});
    in.EnQue(a);
    a = in.DeQue<float>();
    auto b = out.AllocTensor<float>();
    Add(b, a, a, length);
    in.FreeTensor(a);
    out.EnQue(b);
    b = out.DeQue<float>();
    DataCopyPad(global<float>(y)[at], b, burst);
    out.FreeTensor(b);
  }
}

// Each core adds two elements of x to total[0].
extern "C" __global__ __aicore__ void atomic_sum(GM_ADDR x, GM_ADDR total) {
  TPipe pipe;
  auto a = local();
  DataCopyPad(a, global<float>(x)[2 * GetBlockIdx()], {2, 4, 0, 0, 0}, {});
  // No flag joins MTE2 to MTE3 directly: the order follows through the vector pipe.
  order<HardEvent::MTE2_V>();
  order<HardEvent::V_MTE3>();
  SetAtomicAdd<float>();
  for (int i = 0; i < 2; ++i) DataCopyPad(global<float>(total), a[8 * i], {1, 4, 0, 0, 0});
  SetAtomicNone();
}

// Each core owns one cache line, and passes a value from it to the next element.
extern "C" __global__ __aicore__ void own_cache_line(GM_ADDR lines) {
  TPipe pipe;
  auto mine = global<int64_t>(lines)[8 * GetBlockIdx()];
  auto a = local<int64_t>();
  mine.SetValue(0, (int64_t{1} << 40) + GetBlockIdx());
  DataCacheCleanAndInvalid<int64_t, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(mine);
  order<HardEvent::S_MTE2>();
  DataCopy(a, mine, 4);
  order<HardEvent::MTE2_S>();
  mine.SetValue(1, a.GetValue(0));
  DataCacheCleanAndInvalid<int64_t, CacheLine::ENTIRE_DATA_CACHE, DcciDst::CACHELINE_OUT>(mine);
}
