// The first launch on a device. _core/known_answer.py knows what it must give.
#include "floats.h"

namespace ascend_ragged {

// `table` has five rows of `count` floats, a multiple of 8. From the first, this fills the others:
// the values after a trip through float16, after one through bfloat16, their exponentials, and
// three times their bits as an int32, which must wrap round.
static __aicore__ inline void run(const KnownAnswerLaunch& args) {
  TPipe pipe;
  const int32_t count = args.count;
  const Ub<float> values = scratch<float>(pipe, count);
  const Ub<float> results = scratch<float>(pipe, 4 * count);
  const Ub<uint8_t> halves = scratch<uint8_t>(pipe, 2 * count);
  load(values, global<float>(args.table), count);
  order<HardEvent::MTE2_V>();
  narrow(halves, FloatType::kFloat16, values, count);
  widen(halves, FloatType::kFloat16, results, count);
  narrow(halves, FloatType::kBFloat16, values, count);
  widen(halves, FloatType::kBFloat16, results[count], count);
  vec::exp(results[2 * count], values, count);
  vec::mul(as<int32_t>(values), as<int32_t>(values), 3, count);
  vec::cast(results[3 * count], as<int32_t>(values), AscendC::RoundMode::CAST_NONE, count);
  order<HardEvent::V_MTE3>();
  store(global<float>(args.table)[count], results, 4 * count);
}

}  // namespace ascend_ragged

extern "C" __global__ __aicore__ void ragged_known_answer(RAGGED_PARAMETERS(RAGGED_KNOWN_ANSWER)) {
  RAGGED_RUN(KnownAnswerLaunch, RAGGED_KNOWN_ANSWER);
}
