// The first launch on a device. It tries the instructions that are likeliest to act otherwise than
// the kernels assume. _core/known_answer.py has the operands, and the answers in the same order.
#include "floats.h"

namespace ascend_ragged {
namespace known_answer {

// Writes each answer to the next of this core's slots.
class Answers {
 public:
  __aicore__ inline explicit Answers(const Gm<int32_t>& slots) : slots_(slots) {}

  template <typename T>
  __aicore__ inline void add(const Ub<T>& answer, int32_t words) {
    order<HardEvent::V_MTE3>();
    // A count that the device reports may be wrong too.
    store(slots_[next_ * kSlotWords], as<int32_t>(answer), larger(smaller(words, kSlotWords), 1));
    order<HardEvent::MTE3_V>();
    ++next_;
  }

 private:
  Gm<int32_t> slots_;
  int32_t next_ = 0;
};

__aicore__ inline void try_arithmetic(TPipe& pipe, Answers& answers, const Ub<float>& values,
                                      const Ub<int64_t>& longs) {
  const Ub<float> out = scratch<float>(pipe, kLanes);
  const Ub<uint8_t> halves = scratch<uint8_t>(pipe, 4 * kLanes);
  narrow(halves, FloatType::kFloat16, values, kLanes);
  answers.add(widen(halves, FloatType::kFloat16, out, kLanes), kLanes);
  narrow(halves, FloatType::kBFloat16, values, kLanes);
  answers.add(widen(halves, FloatType::kBFloat16, out, kLanes), kLanes);
  vec::cast(as<int32_t>(out), longs, AscendC::RoundMode::CAST_NONE, kLanes);
  answers.add(out, kLanes);
  vec::exp(out, values, kLanes);
  answers.add(out, kLanes);
  vec::mul(as<int32_t>(out), as<int32_t>(values), 3, kLanes);
  answers.add(out, kLanes);
}

__aicore__ inline void try_reductions(TPipe& pipe, Answers& answers, const Ub<float>& keys) {
  const Ub<float> out = scratch<float>(pipe, kLanes);
  AscendC::WholeReduceSum(out, keys, kLanes - 3, 1, 1, 1, 8);
  vec::barrier();
  answers.add(out, 1);
  AscendC::WholeReduceMax(out, keys, kLanes - 3, 1, 1, 1, 8,
                          AscendC::ReduceOrder::ORDER_ONLY_VALUE);
  vec::barrier();
  answers.add(out, 1);
  AscendC::BlockReduceSum(out, keys, 1, kLanes, 1, 1, 8);
  vec::barrier();
  answers.add(out, kBlockWords);
  AscendC::Brcb(out, keys, 1, AscendC::BrcbRepeatParams(1, 8));
  vec::barrier();
  answers.add(out, kLanes);
}

// Sort32 wants its buffers 256 B aligned, so all the buffers before these are whole repeats.
__aicore__ inline void try_sorts(TPipe& pipe, Answers& answers, const Ub<float>& keys,
                                 const Ub<int32_t>& payloads) {
  const Ub<float> runs = scratch<float>(pipe, 2 * kLanes), out = scratch<float>(pipe, 2 * kLanes);
  const Ub<int32_t> counts = scratch<int32_t>(pipe, kLanes);
  AscendC::Sort32(runs, keys, as<uint32_t>(payloads), 2);
  vec::barrier();
  answers.add(runs, 2 * kLanes);

  const AscendC::MrgSortSrcList<float> lists(runs, runs[kLanes], runs, runs);
  uint16_t lengths[4] = {32, 32, 0, 0};
  AscendC::MrgSort(out, lists, AscendC::MrgSort4Info(lengths, false, 3, 1));
  vec::barrier();
  answers.add(out, 2 * kLanes);

  vec::fill(out, 0, 2 * kLanes);
  lengths[1] = 8;
  AscendC::MrgSort(out, lists, AscendC::MrgSort4Info(lengths, true, 3, 1));
  vec::barrier();
  order<HardEvent::V_S>();
  AscendC::GetMrgSortResult(lengths[0], lengths[1], lengths[2], lengths[3]);
  vec::fill(counts, static_cast<int32_t>(lengths[1]), 2);
  vec::fill(counts, static_cast<int32_t>(lengths[0]), 1);
  answers.add(counts, 2);
  answers.add(out, 2 * (lengths[0] + lengths[1]));
}

__aicore__ inline void try_gathers(TPipe& pipe, Answers& answers, const Ub<float>& values,
                                   const Ub<int32_t>& longs, const Ub<float>& keys,
                                   const Ub<int32_t>& offsets) {
  const Ub<float> out = scratch<float>(pipe, 2 * kLanes);
  const vec::Mask chosen = vec::new_mask(pipe, kLanes);
  vec::gather(out, keys, offsets, 0, kLanes);
  answers.add(out, kLanes);
  vec::gather_blocks(out, keys, offsets[kLanes], kLanes / kBlockWords);
  answers.add(out, kLanes);
  vec::compare(chosen, values, AscendC::CMPMODE::GE, 0.5f, kLanes);
  vec::select(out, chosen, keys, -1.0f, kLanes);
  answers.add(out, kLanes);
  answers.add(out, vec::compress(out, keys, chosen, kLanes - 3));
  vec::take_word(as<int32_t>(out), longs, vec::Word::kHigh, kLanes - 3);
  answers.add(out, kLanes - 3);
}

// The cores take turns along `bytes`: each writes five of every seven that are its own.
__aicore__ inline void write_between_neighbours(TPipe& pipe, const Gm<uint8_t>& bytes,
                                                int32_t core) {
  const Ub<int32_t> mark = scratch<int32_t>(pipe, kBlockWords);
  vec::fill(mark, (core + 1) * 0x01010101, kBlockWords);
  order<HardEvent::V_MTE3>();
  for (int32_t turn = core; turn < kLanes; turn += kCores) {
    store(bytes[7 * turn], as<uint8_t>(mark), 5);
  }
}

}  // namespace known_answer

static __aicore__ inline void run(const KnownAnswerLaunch& args) {
  using namespace known_answer;
  TPipe pipe;
  const int32_t core = static_cast<int32_t>(AscendC::GetBlockIdx());
  const Gm<int32_t> table = global<int32_t>(args.table);
  const Ub<int32_t> operands = scratch<int32_t>(pipe, kOperandWords);
  load(operands, table, kOperandWords);
  order<HardEvent::MTE2_V>();
  const Ub<float> values = as<float>(operands), keys = as<float>(operands[kLanes]);
  const Ub<int32_t> longs = operands[2 * kLanes], offsets = operands[4 * kLanes];

  Answers answers(table[kOperandWords + (1 + core * kSlots) * kSlotWords]);
  try_arithmetic(pipe, answers, values, as<int64_t>(longs));
  try_reductions(pipe, answers, keys);
  try_sorts(pipe, answers, keys, offsets);
  try_gathers(pipe, answers, values, longs, keys, offsets);
  write_between_neighbours(pipe, global<uint8_t>(args.table)[4 * kOperandWords], core);
}

}  // namespace ascend_ragged

extern "C" __global__ __aicore__ void ragged_known_answer(RAGGED_PARAMETERS(RAGGED_KNOWN_ANSWER)) {
  RAGGED_RUN(KnownAnswerLaunch, RAGGED_KNOWN_ANSWER);
}
