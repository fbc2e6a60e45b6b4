// The first launch on a device. python/ascend_ragged/_known_answer.py knows what it must give.
#include "../common/floats.h"

// `table` has five rows of `count` floats, a multiple of 8. From the first, this fills the others:
// the values after a trip through float16, after one through bfloat16, their exponentials, and
// three times their bits as an int32, which must wrap round.
extern "C" __global__ __aicore__ void ragged_known_answer(GM_ADDR table, int32_t count) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const Ub<float> values = scratch<float>(pipe, count);
  const Ub<float> results = scratch<float>(pipe, 4 * count);
  const Ub<uint8_t> halves = scratch<uint8_t>(pipe, 2 * count);
  load(values, global<float>(table), count);
  order<HardEvent::MTE2_V>();
  narrow(halves, FloatType::kFloat16, values, count);
  widen(halves, FloatType::kFloat16, results, count);
  narrow(halves, FloatType::kBFloat16, values, count);
  widen(halves, FloatType::kBFloat16, results[count], count);
  vec::exp(results[2 * count], values, count);
  vec::mul(as<int32_t>(values), as<int32_t>(values), 3, count);
  vec::cast(results[3 * count], as<int32_t>(values), AscendC::RoundMode::CAST_NONE, count);
  order<HardEvent::V_MTE3>();
  store(global<float>(table)[count], results, 4 * count);
}
