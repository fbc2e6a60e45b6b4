// Each kernel misuses one call. `gm` holds the floats 0 to 1023, and `fresh` was never written.
#include "bench.h"

extern "C" __global__ __aicore__ void takes_all_events(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  for (int i = 0; i < 9; ++i) pipe.AllocEventID<HardEvent::V_S>();
}

extern "C" __global__ __aicore__ void releases_unallocated_event(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  pipe.ReleaseEventID<HardEvent::V_S>(0);
}

extern "C" __global__ __aicore__ void takes_event_of_queue(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  pipe.InitBuffer(in, 1, 32);
  in.EnQue(in.AllocTensor<float>());
  order<HardEvent::MTE2_V>();
}

extern "C" __global__ __aicore__ void bars_scalar_pipe(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  PipeBarrier<PIPE_S>();
}

extern "C" __global__ __aicore__ void opens_second_pipe(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TPipe second;
}

extern "C" __global__ __aicore__ void skips_init_buffer(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  in.AllocTensor<float>();
}

extern "C" __global__ __aicore__ void enqueues_foreign_tensor(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  pipe.InitBuffer(in, 1, 32);
  in.EnQue(local());
}

extern "C" __global__ __aicore__ void has_too_many_queue_buffers(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in[5];
  for (auto& queue : in) pipe.InitBuffer(queue, 2, 32);
}

extern "C" __global__ __aicore__ void has_too_many_buffers(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  for (int i = 0; i < 65; ++i) local(32);
}

extern "C" __global__ __aicore__ void uses_unbacked_tensor(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  Duplicate(LocalTensor<float>(), 0.0f, 8);
}

extern "C" __global__ __aicore__ void loads_twice(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  for (int i = 0; i < 2; ++i) DataCopy(a, global<float>(gm), 8);
}

extern "C" __global__ __aicore__ void mismatches_atomic_type(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  SetAtomicAdd<int32_t>();
  DataCopy(global<float>(gm), a, 8);
}

extern "C" __global__ __aicore__ void copies_part_of_element(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  DataCopyPad(local(), global<float>(gm), {1, 6, 0, 0, 0}, {});
}

extern "C" __global__ __aicore__ void masks_all_lanes_off(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  uint64_t mask[2] = {};
  Duplicate(local(), 0.0f, mask, 1, 1, 8);
}

extern "C" __global__ __aicore__ void gathers_between_elements(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto offsets = local<uint32_t>();
  Duplicate(offsets, 2u, 8);
  auto a = loaded(gm);
  Gather(local(), a, offsets, 0, 8);
}

extern "C" __global__ __aicore__ void merges_one_list(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  const uint16_t lengths[4] = {1};
  MrgSort(local(), MrgSortSrcList<float>(a, a, a, a), {lengths, false, 1, 1});
}

extern "C" __global__ __aicore__ void repeats_uneven_merge(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  const uint16_t lengths[4] = {1, 2};
  MrgSort(local(), MrgSortSrcList<float>(a, a[8], a, a), {lengths, false, 3, 2});
}

extern "C" __global__ __aicore__ void asks_for_no_merge(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  uint16_t taken[4];
  GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
}
