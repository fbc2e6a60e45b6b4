// Each kernel breaks one rule. `gm` holds the floats 0 to 1023, and `fresh` was never written.
#include "bench.h"

extern "C" __global__ __aicore__ void reads_past_gm(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  DataCopy(local(), global<float>(gm)[1020], 8);
}

extern "C" __global__ __aicore__ void writes_before_gm(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  DataCopy(global<float>(gm)[-8], loaded(gm), 8);
}

extern "C" __global__ __aicore__ void passes_declared_size(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  GlobalTensor<float> t;
  t.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(gm), 4);
  t.GetValue(4);
}

extern "C" __global__ __aicore__ void writes_into_next_buffer(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  local();
  Duplicate(a, 0.0f, 257);
}

extern "C" __global__ __aicore__ void gathers_past_buffer(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto offsets = local<uint32_t>();
  Duplicate(offsets, 1024u, 8);
  Gather(local(), loaded(gm), offsets, 0, 8);
}

extern "C" __global__ __aicore__ void misaligns_ub(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  Duplicate(local()[1], 0.0f, 8);
}

extern "C" __global__ __aicore__ void misaligns_gm(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  global<float>(gm + 2).GetValue(0);
}

extern "C" __global__ __aicore__ void overflows_ub(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  local(188160);
  local(1);
}

extern "C" __global__ __aicore__ void adds_bfloat(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded<bfloat16_t>(gm);
  Add(a, a, a, 16);
}

extern "C" __global__ __aicore__ void casts_without_rounding(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  Cast(local<bfloat16_t>(), loaded(gm), RoundMode::CAST_NONE, 16);
}

extern "C" __global__ __aicore__ void orders_integers(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  CompareScalar(local<uint8_t>(), loaded<int32_t>(gm), 0, CMPMODE::LT, 64);
}

extern "C" __global__ __aicore__ void masks_too_many_lanes(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  Duplicate(local(), 0.0f, 65, 1, 1, 8);
}

extern "C" __global__ __aicore__ void copies_too_many_bursts(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  DataCopy(local(), global<float>(gm), DataCopyParams(4096, 1, 0, 0));
}

extern "C" __global__ __aicore__ void overlaps_partly(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  Abs(a[8], a, 64);
}

extern "C" __global__ __aicore__ void reads_earlier_repeat(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  Abs(a[64], a, 128);
}

extern "C" __global__ __aicore__ void broadcasts_in_place(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  Brcb(a, a, 1, {});
}

extern "C" __global__ __aicore__ void widens_in_place(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  Cast(a, a.ReinterpretCast<half>(), RoundMode::CAST_NONE, 64);
}

extern "C" __global__ __aicore__ void computes_on_fresh_ub(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  Exp(a, a, 8);
}

extern "C" __global__ __aicore__ void computes_on_fresh_gm(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(fresh);
  Exp(a, a, 8);
}

extern "C" __global__ __aicore__ void reads_fresh_gm(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  global<float>(fresh).GetValue(0);
}

extern "C" __global__ __aicore__ void accumulates_into_fresh_gm(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  SetAtomicAdd<float>();
  save(fresh, a);
}

extern "C" __global__ __aicore__ void uses_garbage_padding(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  DataCopyPad(a, global<float>(gm), {1, 4, 0, 0, 0}, {false, 0, 1, 0});
  order<HardEvent::MTE2_S>();
  a.GetValue(1);
}

extern "C" __global__ __aicore__ void uses_what_follows_packed(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm), packed = loaded(gm);
  uint64_t kept = 0;
  GatherMask(packed, a, 1, true, 10, {1, 1, 8, 0}, kept);
  PipeBarrier<PIPE_V>();
  Exp(packed, packed, kept + 1);
}

extern "C" __global__ __aicore__ void sorts_nan(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = local();
  Duplicate(a, __builtin_nanf(""), 32);
  Sort32(local(), a, loaded<uint32_t>(gm), 1);
}

extern "C" __global__ __aicore__ void merges_ascending_list(GM_ADDR gm, GM_ADDR fresh) {
  TPipe pipe;
  auto a = loaded(gm);
  const uint16_t lengths[4] = {4, 4};
  MrgSort(local(), MrgSortSrcList<float>(a, a[8], a, a), {lengths, false, 3, 1});
}
