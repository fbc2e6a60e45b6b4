// Each kernel breaks one rule. `gm` holds the floats 0 to 1023, and `fresh` was never written.
#include "bench.h"

extern "C" __global__ __aicore__ void skips_vector_barrier(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  Duplicate(a, 0.0f, 8);
  Exp(a, a, 8);
}

extern "C" __global__ __aicore__ void computes_before_load(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  DataCopy(a, global<float>(gm), 8);
  Exp(a, a, 8);
}

extern "C" __global__ __aicore__ void reloads_while_computing(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  Exp(local(), a, 8);
  DataCopy(a, global<float>(gm), 8);
}

extern "C" __global__ __aicore__ void sets_flag_too_early(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  SetFlag<HardEvent::V_MTE3>(0);
  Duplicate(a, 0.0f, 8);
  WaitFlag<HardEvent::V_MTE3>(0);
  DataCopy(global<float>(gm), a, 8);
}

extern "C" __global__ __aicore__ void stores_before_scalar_write(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  a.SetValue(0, 1.0f);
  DataCopy(global<float>(gm), a, 8);
}

extern "C" __global__ __aicore__ void stores_twice(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  DataCopy(global<float>(fresh), a, 8);
  DataCopy(global<float>(fresh)[7], a, 8);
}

extern "C" __global__ __aicore__ void reads_back_too_early(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  save(fresh, loaded(gm));
  loaded(fresh);
}

extern "C" __global__ __aicore__ void trusts_deque_for_scalars(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 1, 32);
  auto a = queue.AllocTensor<float>();
  DataCopy(a, global<float>(gm), 8);
  queue.EnQue(a);
  queue.DeQue<float>().GetValue(0);
}

extern "C" __global__ __aicore__ void sets_flag_twice(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  SetFlag<HardEvent::V_S>(0);
  SetFlag<HardEvent::V_S>(0);
}

extern "C" __global__ __aicore__ void waits_for_nothing(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  WaitFlag<HardEvent::V_S>(0);
}

extern "C" __global__ __aicore__ void leaves_flag_set(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  SetFlag<HardEvent::V_S>(0);
}

extern "C" __global__ __aicore__ void takes_reserved_event(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  SetFlag<HardEvent::V_S>(6);
}

extern "C" __global__ __aicore__ void dequeues_nothing(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  queue.DeQue<float>();
}

extern "C" __global__ __aicore__ void allocates_too_many(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  for (int i = 0; i < 3; ++i) queue.AllocTensor<float>();
}

extern "C" __global__ __aicore__ void exceeds_depth(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  for (int i = 0; i < 2; ++i) queue.EnQue(queue.AllocTensor<float>());
}

extern "C" __global__ __aicore__ void frees_twice(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  auto a = queue.AllocTensor<float>();
  queue.FreeTensor(a);
  queue.FreeTensor(a);
}

extern "C" __global__ __aicore__ void uses_after_free(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  auto a = queue.AllocTensor<float>();
  queue.FreeTensor(a);
  Duplicate(a, 0.0f, 8);
}

extern "C" __global__ __aicore__ void never_frees(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  queue.AllocTensor<float>();
}

extern "C" __global__ __aicore__ void uses_after_reset(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  pipe.Reset();
  Duplicate(a, 0.0f, 8);
}

extern "C" __global__ __aicore__ void cores_write_same_bytes(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  DataCopy(global<float>(fresh)[7 * GetBlockIdx()], loaded(gm), 8);
}

extern "C" __global__ __aicore__ void core_overwrites_shared_input(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  if (GetBlockIdx() == 1) save(gm, a);
}

extern "C" __global__ __aicore__ void cores_share_cache_line(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto line = global<float>(fresh);
  line.SetValue(GetBlockIdx(), 1.0f);
  DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(line);
}

extern "C" __global__ __aicore__ void leaves_line_dirty(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto lines = global<float>(fresh)[32 * GetBlockIdx()];
  lines.SetValue(0, 1.0f);
  lines.SetValue(16, 1.0f);
  DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(lines);
}

extern "C" __global__ __aicore__ void copies_from_dirty_line(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  global<float>(gm).SetValue(0, 1.0f);
  PipeBarrier<PIPE_ALL>();
  loaded(gm);
}

extern "C" __global__ __aicore__ void reads_stale_line(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  global<float>(gm).GetValue(0);
  save(gm, loaded(gm));
  PipeBarrier<PIPE_ALL>();
  global<float>(gm).GetValue(0);
}

extern "C" __global__ __aicore__ void leaves_atomic_on(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  SetAtomicAdd<float>();
}
