// Each kernel applies an instruction to 1 KiB operands. `out` keeps what is not overwritten.
#include "bench.h"

extern "C" __global__ __aicore__ void arithmetic(GM_ADDR x, GM_ADDR y, GM_ADDR out, int32_t op) {
  TPipe pipe;
  auto a = loaded(x), b = loaded(y), c = loaded(out);
  if (op == 0) Add(c, a, b, 201);
  if (op == 1) Sub(c, a, b, 201);
  if (op == 2) Mul(c, a, b, 201);
  if (op == 3) Div(c, a, b, 201);
  if (op == 4) Max(c, a, b, 201);
  if (op == 5) Min(c, a, b, 201);
  if (op == 6) Adds(c, a, 0.5f, 201);
  if (op == 7) Muls(c, a, 0.5f, 201);
  if (op == 8) Maxs(c, a, 0.5f, 201);
  if (op == 9) Mins(c, a, 0.5f, 201);
  if (op == 10) Exp(c, a, 201);
  if (op == 11) Ln(c, a, 201);
  if (op == 12) Abs(c, a, 201);
  if (op == 13) CreateVecIndex(c, 5.0f, 201);
  save(out, c);
}

extern "C" __global__ __aicore__ void bitwise(GM_ADDR x, GM_ADDR y, GM_ADDR out, int32_t op) {
  TPipe pipe;
  auto a = loaded<int16_t>(x), b = loaded<int16_t>(y), c = loaded<int16_t>(out);
  if (op == 0) And(c, a, b, 512);
  if (op == 1) Or(c, a, b, 512);
  if (op == 2) Not(c, a, 512);
  if (op == 3) ShiftLeft(c, a, int16_t{3}, 512);
  if (op == 4) ShiftRight(c, a, int16_t{3}, 512);
  if (op == 5) Mul(c, a, b, 512);
  save(out, c);
}

// Takes one block of y from each 32-float row of x, in the even lanes only.
extern "C" __global__ __aicore__ void strided(GM_ADDR x, GM_ADDR y, GM_ADDR out) {
  TPipe pipe;
  auto c = loaded(out);
  uint64_t mask[2] = {0x55555555, 0};
  Sub(c, loaded(x), loaded(y), mask, 8, {1, 1, 0, 4, 4, 1});
  save(out, c);
}

extern "C" __global__ __aicore__ void accumulate(GM_ADDR x, GM_ADDR out) {
  TPipe pipe;
  auto c = loaded(out);
  Add(c, loaded(x), c, 64, 4, {1, 1, 1, 0, 8, 0});
  save(out, c);
}

template <typename To, typename From>
__aicore__ inline void cast_as(GM_ADDR x, GM_ADDR out, int32_t mode, uint32_t count) {
  auto c = local<To>(count * sizeof(To));
  Cast(c, loaded<From>(x, count * sizeof(From)), static_cast<RoundMode>(mode), count);
  save(out, c);
}

extern "C" __global__ __aicore__ void cast(GM_ADDR x, GM_ADDR out, int32_t pair, int32_t mode,
                                           uint32_t count) {
  TPipe pipe;
  if (pair == 0) cast_as<half, float>(x, out, mode, count);
  if (pair == 1) cast_as<bfloat16_t, float>(x, out, mode, count);
  if (pair == 2) cast_as<float, half>(x, out, mode, count);
  if (pair == 3) cast_as<float, bfloat16_t>(x, out, mode, count);
  if (pair == 4) cast_as<int32_t, float>(x, out, mode, count);
  if (pair == 5) cast_as<float, float>(x, out, mode, count);
  if (pair == 6) cast_as<int32_t, int64_t>(x, out, mode, count);
  if (pair == 7) cast_as<float, int64_t>(x, out, mode, count);
}

// Picks x where the comparison holds and -1 elsewhere; the bits start out all set.
extern "C" __global__ __aicore__ void compare_select(GM_ADDR x, GM_ADDR y, GM_ADDR out,
                                                     int32_t mode, uint32_t count) {
  TPipe pipe;
  auto bits = local<uint16_t>();
  Duplicate(bits, uint16_t{0xffff}, 512);
  auto a = loaded(x), b = loaded(y), c = local();
  Compare(bits.ReinterpretCast<uint8_t>(), a, b, static_cast<CMPMODE>(mode), count);
  PipeBarrier<PIPE_V>();
  Select(c, bits, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 256);
  save(out, c);
}

extern "C" __global__ __aicore__ void reduce(GM_ADDR x, GM_ADDR out, int32_t op) {
  TPipe pipe;
  auto a = loaded(x), c = loaded(out), scratch = local();
  if (op == 0) WholeReduceSum(c, a, 50, 4, 1, 1, 8);
  if (op == 1) WholeReduceMax(c, a, 50, 4, 1, 1, 8);
  if (op == 2) WholeReduceMin(c, a, 50, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
  if (op == 3) BlockReduceMax(c, a, 4, 48, 1, 1, 8);
  if (op == 4) ReduceSum(c, a, scratch, 201);
  if (op == 5) ReduceMax(c, a, scratch, 201, true);
  save(out, c);
}

extern "C" __global__ __aicore__ void rearrange(GM_ADDR x, GM_ADDR y, GM_ADDR out, int32_t op) {
  TPipe pipe;
  auto a = loaded<uint32_t>(x), b = loaded<uint32_t>(y), c = loaded<uint32_t>(out);
  uint64_t kept = 0;
  if (op == 0) Brcb(c, a, 4, {1, 8});
  if (op == 1) Gather(c, a, b, 4, 201);
  if (op == 2) Gatherb(c, a, b, 4, {1, 8});
  if (op == 3) GatherMask(c, a, 2, false, 0, {1, 4, 8, 0}, kept);
  if (op == 4) GatherMask(c, a, b, true, 201, {1, 1, 8, 0}, kept);
  if (op == 5) DataCopy(c, a, DataCopyParams(4, 1, 7, 0));
  if (op == 6) GatherMask(c, a, 1, true, 70, {1, 1, 8, 0}, kept);
  order<HardEvent::V_S>();
  if (kept) c.SetValue(255, kept);
  save(out, c);
}

extern "C" __global__ __aicore__ void long_gather(GM_ADDR x, GM_ADDR out) {
  TPipe pipe;
  constexpr uint32_t kCount = 257 * 64;
  auto offsets = local<uint32_t>(4 * kCount);
  Duplicate(offsets, 4u, kCount);
  auto c = loaded(out, 4 * kCount);
  Gather(c, loaded(x), offsets, 0, kCount);
  save(out, c);
}

// Sorts 128 scores into records. With `suspend`, the last two words tell how far the merge got.
extern "C" __global__ __aicore__ void sort(GM_ADDR x, GM_ADDR y, GM_ADDR out, bool suspend) {
  TPipe pipe;
  auto runs = local(), c = loaded(out);
  Sort32(runs, loaded(x), loaded<uint32_t>(y), 4);
  PipeBarrier<PIPE_V>();
  const uint16_t lengths[4] = {32, 32, 32, 32};
  MrgSort(c, MrgSortSrcList<float>(runs, runs[64], runs[128], runs[192]),
          MrgSort4Info(lengths, suspend, suspend ? 3 : 15, 1));
  if (suspend) {
    uint16_t taken[4];
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    for (int i = 0; i < 2; ++i) c.ReinterpretCast<int32_t>().SetValue(254 + i, taken[i]);
  }
  save(out, c);
}

extern "C" __global__ __aicore__ void copy_in(GM_ADDR x, GM_ADDR out, int32_t op) {
  TPipe pipe;
  auto c = loaded(out);
  if (op == 0) DataCopy(c, global<float>(x)[1], 15);
  if (op == 1) DataCopyPad(c, global<float>(x)[1], {2, 12, 4, 1, 0}, {true, 0, 0, 9});
  if (op == 2) DataCopyPad(c, global<float>(x)[1], {1, 12, 0, 0, 0}, {true, 2, 1, 9});
  save(out, c);
}

// Where the 950 differs from A2.
extern "C" __global__ __aicore__ void by_chip(GM_ADDR x, GM_ADDR out, int32_t op) {
  TPipe pipe;
  auto a = loaded(x), c = loaded(out);
  if (op == 0) Adds(c, a, 0.0f, 0);
  if (op == 1)
    Gatherb(c.ReinterpretCast<uint32_t>(), a.ReinterpretCast<uint32_t>(), local<uint32_t>(), 0,
            {1, 8});
  if (op == 2) Sort32(c, a, local<uint32_t>(), 0);
  if (op == 3) local(200 * 1024);
  if (op == 4) BlockReduceSum(c, a, 1, 8, 1, 1, 8);
  if (op == 5) BlockReduceMax(c, a, 1, 8, 1, 1, 8);
  if (op == 6) BlockReduceMin(c, a, 1, 8, 1, 1, 8);
  save(out, c);
}

extern "C" __global__ __aicore__ void far_gather(GM_ADDR x, GM_ADDR offsets, GM_ADDR out) {
  TPipe pipe;
  auto a = loaded<half>(x, 129 * 1024), c = loaded<half>(out);
  Gather(c, a, loaded<uint32_t>(offsets), 0, 256);
  save(out, c);
}
